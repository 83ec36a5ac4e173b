/* How much resident memory no live block explains. */
#include "report/heap.h"

#include "profile/filter.h"

/* The heap's steps and the readings of resident memory are not made at the same moments. So a
 * reading is set against the most that was held this near to it. Mappings are measured late. */
#define BEFORE_NS (50 * VP_MILLISECOND)
#define AFTER_NS (500 * VP_MILLISECOND)
/* The last readings can fall into the teardown, which the heap's sampling does not see. */
#define ENDING_NS (250 * VP_MILLISECOND)

typedef struct {
    vp_residence highest, last;
    int64_t held;
} process_readings;

static vp_id first_record(const vp_summary *summary, vp_id process) {
    return summary->heap->sums.processes[process].first;
}

static void choose_readings(vp_summary *summary, process_readings *readings) {
    const vp_profile *profile = summary->profile;
    for (size_t i = 0; i < profile->memory.count; i++) {
        vp_memory_use use = profile->memory.items[i];
        const vp_heap_process *process = &summary->heap->sums.processes[use.process];
        process_readings *chosen = &readings[process->first];
        vp_residence reading = {use.process, use.time_ns, use.resident_bytes};
        if (!profile->statuses.items[use.process].heap.interval_bytes)
            continue;
        if (use.resident_bytes > chosen->highest.resident_bytes)
            chosen->highest = reading;
        if (process->is_live && (chosen->last.time_ns + ENDING_NS < process->until_ns ||
                                 use.resident_bytes >= chosen->last.resident_bytes))
            chosen->last = reading;
    }
}

/* A size that has not changed is not written again, so the last one stands until the end. */
static void extend_last_readings(const vp_summary *summary, process_readings *readings) {
    for (size_t id = 1; id < summary->profile->processes.count; id++) {
        vp_residence *last = &readings[id].last;
        uint64_t until_ns = summary->heap->sums.processes[last->process].until_ns;
        last->time_ns = VP_MAX(last->time_ns, until_ns - VP_MIN(until_ns, ENDING_NS));
    }
}

static void note_level(vp_residence *reading, uint64_t time_ns, uint64_t held) {
    if (time_ns > reading->time_ns + AFTER_NS)
        return;
    reading->held_bytes =
        time_ns + BEFORE_NS < reading->time_ns ? held : VP_MAX(reading->held_bytes, held);
    reading->most_held_bytes = VP_MAX(reading->most_held_bytes, held);
}

static void find_levels(vp_summary *summary, process_readings *readings) {
    const vp_heap_sums *sums = &summary->heap->sums;
    const vp_heap_step *steps = sums->steps.items;
    for (size_t first = 0, end = 0; first < sums->steps.count; first = end) {
        while (end < sums->steps.count && steps[end].time_ns == steps[first].time_ns)
            end++;
        for (size_t i = 0; i < 2 * (end - first); i++) {
            const vp_heap_step *step = &steps[first + i % (end - first)];
            process_readings *process = &readings[first_record(
                summary, vp_process_of_site(summary, &sums->sites.items[step->site]))];
            if (i < end - first) {
                process->held = (int64_t)((uint64_t)process->held + (uint64_t)step->held.bytes);
                continue;
            }
            note_level(&process->highest, step->time_ns, (uint64_t)VP_MAX(process->held, 0));
            note_level(&process->last, step->time_ns, (uint64_t)VP_MAX(process->held, 0));
        }
    }
}

static void keep_worse(const vp_summary *summary, vp_residence reading, vp_residence *worst) {
    uint64_t explained =
        reading.held_bytes + summary->profile->statuses.items[reading.process].heap.resident_bytes;
    reading.unexplained_bytes = reading.resident_bytes - VP_MIN(reading.resident_bytes, explained);
    if (reading.process &&
        (!worst->process || reading.unexplained_bytes > worst->unexplained_bytes))
        *worst = reading;
}

void vp_find_residence(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    /* Resident memory is that of the whole process, so it cannot be set against some stacks. */
    if (vp_has_note(profile, VP_NOTE_SOME_STACKS))
        return;
    process_readings *readings =
        vp_summary_alloc(summary, profile->processes.count, sizeof *readings);
    if (!readings)
        return;
    choose_readings(summary, readings);
    extend_last_readings(summary, readings);
    find_levels(summary, readings);
    for (size_t id = 1; id < profile->processes.count; id++) {
        keep_worse(summary, readings[id].highest, &summary->heap->at_highest);
        keep_worse(summary, readings[id].last, &summary->heap->at_end);
    }
    free(readings);
}
