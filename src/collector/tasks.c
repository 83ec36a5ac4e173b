#include "collector/tasks.h"

#include "collector/collector.h"
#include "platform/system.h"

/* Scans may save up their share of this much time for a burst. */
#define MOST_SAVED_NS VP_SECOND
/* For so long, scans may take one part in so many of a core. */
#define YOUNG_NS (5 * VP_SECOND)
enum { YOUNG_BUDGET = 25 };

static uint64_t key_of(const vp_task_count *entry) {
    return vp_hash(vp_pair(entry->thread_id, entry->stack)) ^
           vp_pair(entry->request, entry->labels);
}

void vp_tasks_reset(vp_tracked_process *process) {
    vp_tasks *tasks = &process->tasks;
    vp_array_free(&tasks->counts);
    vp_map_free(&tasks->places);
    *tasks =
        (vp_tasks){.charged_ns = process->output.start_ns, .scanned_ns = process->output.start_ns};
}

static void charge_until(vp_tracked_process *process, uint64_t time_ns) {
    vp_tasks *tasks = &process->tasks;
    if (time_ns <= tasks->charged_ns)
        return;
    bool is_paused = atomic_load(&process->target->shared.header->paused) == 1;
    for (size_t i = 0; !is_paused && i < tasks->counts.count; i++) {
        vp_task_count *entry = &tasks->counts.items[i];
        if (!entry->count)
            continue;
        entry->from_ns = entry->ns ? entry->from_ns : tasks->charged_ns;
        entry->to_ns = time_ns;
        entry->ns += entry->count * (time_ns - tasks->charged_ns);
    }
    tasks->charged_ns = time_ns;
}

static vp_tracked_process *process_of(vp_walk *walk) {
    return ((vp_collector *)walk)->walked;
}

/* A new count must not be received before the last one is cleared. */
static void yield(vp_walk *walk) {
    if (!process_of(walk)->tasks.has_sent)
        vp_process_keep_up(process_of(walk));
}

static void found_tasks(vp_walk *walk, uint32_t count) {
    vp_tracked_thread *thread = vp_process_thread_with_handle(process_of(walk), walk->given.thread);
    process_of(walk)->tasks.has_sent = true;
    if (!thread || !thread->watched)
        return;
    vp_sample_message sample = {.weight_ns = count, .state = VP_STATE_AWAITING};
    while (vp_walker_at(walk->setup.walkers, (unsigned)sample.holder) != walk->walker)
        sample.holder++;
    walk->tid = thread->reach.tid;
    vp_send_stack(walk, &sample);
}

/* False after the last walker. */
static bool scan_with(vp_tracked_process *process, unsigned index, uint64_t now) {
    vp_tasks *tasks = &process->tasks;
    vp_walk *walk = vp_process_begin_walk(process, NULL, (vmprof_walk){0});
    vp_walker *walker = vp_walker_at(walk->setup.walkers, index);
    if (!walker || !walker->methods->scan_tasks)
        return walker;
    const vp_walk_client *usual = walk->setup.client;
    vp_walk_client client = *usual;
    client.found_tasks = found_tasks;
    client.yield = yield;
    walk->setup.client = &client;
    bool has_changed = vp_walk_tasks(walk, walker, !tasks->is_counted);
    walk->setup.client = usual;
    if (!has_changed)
        return true;
    /* The change came at some time since the last scan. */
    if (tasks->is_counted)
        charge_until(process, now - (now - tasks->scanned_ns) / 2);
    for (size_t i = 0; i < tasks->counts.count; i++)
        if (tasks->counts.items[i].walker == index)
            tasks->counts.items[i].count = 0;
    return true;
}

void vp_tasks_scan(vp_tracked_process *process, vp_pass_kind kind) {
    vp_tasks *tasks = &process->tasks;
    const vp_collector *collector = process->collector;
    uint64_t now = vp_monotonic_ns();
    if (collector->flags & (VMPROF_NO_WAITS | VMPROF_NO_LOOPS | VMPROF_CLASSIC) ||
        (now < tasks->paid_ns && kind != VP_PASS_LAST))
        return;
    /* The first walk of a process has to find its interpreter, which is no cost of a scan. */
    vp_process_begin_walk(process, NULL, (vmprof_walk){0});
    uint64_t tid = vp_thread_id(), start_ns = vp_thread_cpu_ns(tid);
    tasks->has_sent = false;
    for (unsigned i = 0; scan_with(process, i, now);)
        i++;
    uint64_t cost_ns = vp_thread_cpu_ns(tid) - start_ns, budget = collector->budget;
    /* A short run has few scans to go by, and its first ones also have to find the event loop. */
    if (collector->flags & VMPROF_FALLING_RATE && now < collector->start_ns + YOUNG_NS)
        budget = VP_MIN(budget, (uint64_t)YOUNG_BUDGET);
    tasks->is_counted = true;
    tasks->scanned_ns = now;
    /* Scans get half as much of a core as polls do. If that would put them over a second apart,
     * they get up to as much. */
    tasks->paid_ns = VP_MAX(tasks->paid_ns + MOST_SAVED_NS, now) - MOST_SAVED_NS +
                     VP_MAX(budget * cost_ns, VP_MIN(2 * budget * cost_ns, VP_SECOND));
}

void vp_tasks_found(vp_tracked_process *process, vp_tracked_thread *thread, unsigned walker,
                    vp_sample found) {
    vp_tasks *tasks = &process->tasks;
    vp_task_count entry = {walker,         thread->reach.tid, vp_stream_thread(process, thread),
                           found.stack,    found.labels,      found.request,
                           found.weight_ns};
    uint64_t place = vp_map_get(&tasks->places, key_of(&entry));
    if (place)
        tasks->counts.items[place - 1].count += entry.count;
    else if (vp_array_push(&tasks->counts, entry))
        vp_map_put(&tasks->places, key_of(&entry), tasks->counts.count);
}

void vp_tasks_write(vp_tracked_process *process) {
    vp_tasks *tasks = &process->tasks;
    charge_until(process, process->has_ended ? vp_process_end_ns(process) : vp_monotonic_ns());
    vp_map_free(&tasks->places);
    size_t kept = 0;
    for (size_t i = 0; i < tasks->counts.count; i++) {
        vp_task_count entry = tasks->counts.items[i];
        vp_tracked_thread *thread = vp_process_thread(process, entry.tid);
        if (!thread || thread->id != entry.thread_id)
            continue;
        uint64_t span_ns = entry.to_ns - entry.from_ns;
        if (entry.ns)
            vp_stream_sample(
                process, thread,
                (vp_sample){.time_ns = entry.to_ns,
                            .weight_ns = entry.ns,
                            .stack = entry.stack,
                            .labels = entry.labels,
                            .request = entry.request,
                            .state = VP_STATE_AWAITING,
                            .tasks = VP_MIN((entry.ns + span_ns - 1) / span_ns, VP_MAX_TASKS) &
                                     VP_MAX_TASKS});
        entry.ns = 0;
        if (entry.count && !thread->gone) {
            tasks->counts.items[kept++] = entry;
            vp_map_put(&tasks->places, key_of(&entry), kept);
        }
    }
    tasks->counts.count = kept;
}
