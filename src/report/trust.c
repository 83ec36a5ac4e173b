/* How far a profile can be believed. */
#include "report/parts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "profile/filter.h"
#include "report/heap.h"
#include "report/words.h"

/* Processes use some CPU time before and after they are recorded, so a smaller gap is normal. */
#define NOTICEABLE_NS (100 * VP_MILLISECOND)

/* With fewer samples, a share can be off by over seven points, which the reader should know. */
enum { FEW_SAMPLES = 200 };
/* Merged profiles can have any number of notes, and they must not crowd out the report. */
enum { MOST_NOTES = 4 };

static const char *const lost_reasons[VP_LOST_REASONS][2] = {
    {"half_built", "while a frame was half built"},
    {"overflow", "to a full buffer"},
    {"unsampled", "on threads that could not be sampled"},
    {"paused", "while sampling was paused"},
    {"damaged", "to damaged data"}};

const char *vp_lost_reason_name(vp_lost_reason reason) {
    return lost_reasons[reason][0];
}

bool vp_ended_in_order(const vp_status *status) {
    if (status->ending == VP_ENDING_NONE)
        return !status->time_ns;
    return !status->cut_off && (status->ending != VP_ENDING_KILLED || status->code == VP_TERMINATE);
}

bool vp_hardly_ran(const vp_summary *summary) {
    /* The slowest kernels tick this seldom, so less CPU time may get no sample at all. */
    const uint64_t longest_tick_ns = 10 * VP_MILLISECOND;
    return summary->trust.os_cpu_ns &&
           summary->trust.os_cpu_ns < VP_MAX(longest_tick_ns, summary->trust.period_ns);
}

static void add_up(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_trust *trust = &summary->trust;
    uint64_t comparable_ns = 0, clocked_ns = 0, clocked_samples = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        vp_id process = profile->threads.items[sample->thread].process;
        if (sample->state != VP_STATE_RUNNING)
            continue;
        bool clocked = profile->processes.items[process].period_ns != 0;
        trust->samples++;
        clocked_samples += clocked;
        clocked_ns += clocked ? sample->weight_ns : 0;
        comparable_ns += profile->statuses.items[process].os_cpu_ns ? sample->weight_ns : 0;
    }
    for (size_t id = 1; id < profile->statuses.count; id++) {
        const vp_status *status = &profile->statuses.items[id];
        trust->flags |= profile->processes.items[id].flags;
        trust->os_cpu_ns += trust->filtered ? 0 : status->os_cpu_ns;
        trust->collector_cpu_ns += status->collector_cpu_ns;
        trust->truncated += status->truncated;
        for (int reason = 0; reason < VP_LOST_REASONS; reason++) {
            trust->lost_by_reason[reason] += status->lost[reason];
            trust->lost += status->lost[reason];
        }
    }
    const vp_process *busiest =
        &profile->processes
             .items[summary->processes.count ? summary->processes.items[0].process : 0];
    trust->clock = busiest->clock;
    trust->asked_period_ns = busiest->asked_period_ns;
    trust->period_ns = busiest->period_ns;
    trust->rate_hz = vp_share_of(clocked_samples, clocked_ns) * 1e9;
    trust->accounted = vp_share_of(comparable_ns, trust->os_cpu_ns);
}

static const char *say_coverage(vp_summary *summary) {
    const vp_trust *trust = &summary->trust;
    if (vp_hardly_ran(summary))
        return "as the program used hardly any CPU time";
    /* A sample stands for a whole period, so their sum can be a little too large by chance. */
    double excess_ns = (trust->accounted - 1) * (double)trust->os_cpu_ns;
    if (trust->accounted > 1.05 && excess_ns > NOTICEABLE_NS)
        return vp_say(
            summary, "which add up to %s more than the %s of CPU time that the OS charged",
            vp_say_share(summary, trust->accounted - 1), vp_say_time(summary, trust->os_cpu_ns));
    return vp_say(summary, "covering %s of the CPU time that the OS charged",
                  vp_say_share(summary, VP_MIN(trust->accounted, 1)));
}

static void add_coverage(vp_summary *summary, vp_buffer *text) {
    const vp_trust *trust = &summary->trust;
    if (trust->samples && !trust->period_ns) {
        vp_buffer_add_text(text, "The input does not say how it was sampled, or what it missed. ");
        return;
    }
    vp_buffer_add_text(text, vp_say_count(summary, trust->samples, "sample"));
    if (trust->rate_hz > 0 && !vp_hardly_ran(summary))
        vp_buffer_printf(text, " at %.0f Hz", trust->rate_hz);
    if (*trust->clock)
        vp_buffer_printf(text, " (%s clock)", vp_say_briefly(summary, trust->clock, 30));
    if (trust->os_cpu_ns)
        vp_buffer_printf(text, ", %s", say_coverage(summary));
    else if (trust->filtered)
        vp_buffer_add_text(text, ", selected by a filter");
    else if (trust->samples)
        vp_buffer_add_text(text, "; the input does not say what CPU time the OS charged");
    vp_buffer_add_text(text, trust->os_cpu_ns && !trust->lost ? "; none lost. " : ". ");

    double asked_hz = vp_share_of(VP_SECOND, trust->asked_period_ns);
    if (trust->asked_period_ns && trust->period_ns > trust->asked_period_ns)
        vp_buffer_printf(
            text,
            "The period was raised from %g ms to %g ms, the shortest that the clock could serve. ",
            (double)trust->asked_period_ns / 1e6, (double)trust->period_ns / 1e6);
    else if (trust->flags & VP_PROCESS_FALLING_RATE && trust->os_cpu_ns >= 3 * VP_SECOND)
        vp_buffer_add_text(text, "The rate fell over time, to cost less; -p keeps it constant. ");
    else if (trust->samples >= FEW_SAMPLES && trust->rate_hz < asked_hz * 0.8)
        vp_buffer_printf(
            text, "%.0f Hz was asked%s. ", asked_hz,
            strcmp(trust->clock, "perf")
                ? ""
                : "; system calls, and threads that are brief or often switched, get fewer");
    /* The margin is two standard errors of a share of one half, which is the worst case. */
    if (trust->samples && trust->samples < FEW_SAMPLES && !vp_hardly_ran(summary))
        vp_buffer_printf(text, "With so few, a share of CPU time can be off by %.0f points. ",
                         100 / sqrt((double)trust->samples));
}

/* Only their parents' counts show the processes that wrote nothing. */
static void add_unrecorded(vp_summary *summary, vp_buffer *text) {
    const vp_trust *trust = &summary->trust;
    uint64_t run_ns = 0, known_ns = trust->os_cpu_ns + trust->collector_cpu_ns;
    for (size_t i = 0; i < summary->profile->notes.count; i++)
        if (!strcmp(summary->profile->notes.items[i].key, VP_NOTE_RUN_CPU))
            run_ns += strtoull(summary->profile->notes.items[i].value, NULL, 10);
    if (!trust->filtered && (trust->os_cpu_ns || !trust->samples) &&
        run_ns > known_ns + VP_MAX(run_ns / 10, NOTICEABLE_NS))
        vp_buffer_printf(
            text,
            "Another %s went unrecorded, as processes began and ended, or in ones that "
            "could not be entered. ",
            vp_say_time(summary, run_ns - known_ns));
}

static void add_losses(vp_summary *summary, vp_buffer *text) {
    const vp_trust *trust = &summary->trust;
    const char *before = "Lost: ";
    for (int reason = 0; reason < VP_LOST_REASONS; reason++) {
        if (trust->lost_by_reason[reason]) {
            vp_buffer_printf(text, "%s%" PRIu64 " %s", before, trust->lost_by_reason[reason],
                             lost_reasons[reason][1]);
            before = ", ";
        }
    }
    if (trust->lost)
        vp_buffer_add_text(text, ". ");
    if (trust->truncated)
        vp_buffer_printf(text, "The middle of %s was cut out, for being too deep. ",
                         vp_say_count(summary, trust->truncated, "stack"));
    if (trust->flags & VP_PROCESS_SAFE_POINTS)
        vp_buffer_add_text(text, "VM frames were read at safe points, which can shift time to "
                                 "nearby code. ");
}

/* Adds each text once, however many processes or files gave it. Gives how many there were. */
static size_t add_notes(vp_summary *summary, const char *key, const char *before, const char *after,
                        vp_buffer *text) {
    vp_tally seen = {&summary->failed};
    for (size_t i = 0; i < summary->profile->notes.count; i++) {
        const vp_note *note = &summary->profile->notes.items[i];
        if (strcmp(note->key, key) != 0 || vp_tally_get(&seen, (uintptr_t)note->value))
            continue;
        vp_tally_add(&seen, (uintptr_t)note->value, 1);
        const char *said = vp_say_briefly(summary, note->value, 240);
        if (seen.entries.count > MOST_NOTES || !*said)
            continue;
        /* A caveat that was also told on the standard error stream is worded for that. */
        bool is_fragment = !strcmp(key, VP_NOTE_CAVEAT) && *said >= 'a' && *said <= 'z' &&
                           said[strlen(said) - 1] != '.';
        vp_buffer_printf(text, "%s%s%s%s%s", before, is_fragment ? "Note: " : "", said,
                         is_fragment ? "." : "", after);
    }
    size_t count = seen.entries.count;
    vp_tally_free(&seen);
    return count;
}

static bool add_incompleteness(vp_summary *summary, vp_buffer *text) {
    const vp_profile *profile = summary->profile;
    size_t flaws =
        add_notes(summary, VP_NOTE_INCOMPLETE, "The profile is incomplete: ", ". ", text);
    size_t cut = 0, example = 0;
    for (size_t id = 1; id < profile->statuses.count; id++) {
        if (vp_ended_in_order(&profile->statuses.items[id]))
            continue;
        if (!cut++ || profile->statuses.items[id].ending == VP_ENDING_KILLED)
            example = id;
    }
    const vp_status *status = &profile->statuses.items[example];
    if (cut && (status->ending || !flaws))
        vp_buffer_printf(
            text, "The profile is incomplete: process %" PRIu32 " %s%s%s%s. ",
            profile->processes.items[example].pid, status->ending == VP_ENDING_KILLED ? "was " : "",
            status->ending ? vp_say_ending(summary, status) : "was cut off or is still running",
            status->ending ? " before its recording ended" : "",
            cut > 1 ? vp_say(summary, ", and %zu more did not finish theirs", cut - 1) : "");
    return cut || flaws;
}

void vp_find_trust(vp_summary *summary) {
    vp_trust *trust = &summary->trust;
    trust->filtered = vp_has_note(summary->profile, VP_NOTE_FILTERED);
    vp_buffer text = {0};
    trust->clock = "";
    if (vp_sums_bytes(summary)) {
        vp_add_heap_coverage(summary, &text);
    } else {
        add_up(summary);
        add_coverage(summary, &text);
    }
    trust->complete = !add_incompleteness(summary, &text);
    add_losses(summary, &text);
    if (summary->heap)
        vp_add_heap_losses(summary, &text);
    if (!vp_sums_bytes(summary))
        add_unrecorded(summary, &text);
    add_notes(summary, VP_NOTE_CAVEAT, "", " ", &text);
    text.size -= text.size > 0;
    trust->text = vp_say(summary, "%s", vp_buffer_text(&text));
    text.size = 0;
    add_notes(summary, VP_NOTE_WARNING, "", " ", &text);
    text.size -= text.size > 0;
    trust->warning = vp_say(summary, "%s", vp_buffer_text(&text));
    summary->failed |= text.failed;
    vp_buffer_free(&text);
}
