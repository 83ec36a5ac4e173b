/* Findings about the heap. The amount of each is in bytes. */
#include "report/heap.h"

#include <inttypes.h>

#include "profile/filter.h"
#include "report/findings.h"

/* A leak leads a view of what is held, and the view's own lines come next. */
#define KILLED_RANK 1.9
#define LEAK_RANK 1.8
#define VIEW_RANK 1.5
#define ASIDE_RANK 0.05

static const char *say_place(vp_summary *summary, vp_id frame, bool with_source) {
    const vp_function *function = vp_frame_function(summary->profile, frame);
    uint32_t line = summary->profile->frames.items[frame].line;
    if (function->module && line)
        return vp_say(summary, "%s (%s:%" PRIu32 ")", vp_say_briefly(summary, function->name, 70),
                      vp_base_name(function->file), line);
    return !frame        ? "native code"
           : with_source ? vp_quote_frame(summary, frame)
                         : vp_say_frame(summary, frame);
}

static const char *say_size(vp_summary *summary, vp_heap_amount amount) {
    return vp_say_rough_bytes(summary, (uint64_t)amount.bytes, vp_heap_margin(amount));
}

static const char *say_holder(vp_summary *summary, vp_id frame) {
    const vp_heap_summary *heap = summary->heap;
    for (size_t i = 0; i < heap->holders.count; i++) {
        const vp_line_holder *holder = &heap->holders.items[i];
        double share =
            vp_share_of(holder->bytes, (uint64_t)heap->lines[frame].in[VP_VIEW_LIVE].bytes);
        if (holder->frame == frame && !vp_mostly_imports(&heap->lines[frame]) &&
            share >= VP_LARGE_SHARE)
            return vp_say(
                summary, " %s is kept alive by %s.",
                share > 0.6 ? "It"
                            : vp_say(summary, "Of that, %s", vp_say_bytes(summary, holder->bytes)),
                vp_say_briefly(summary, holder->path, 200));
    }
    return "";
}

static void add(vp_summary *summary, vp_finding finding) {
    finding.is_bytes = true;
    vp_summary_push(summary, &summary->findings, finding);
}

/* In the smallest unit of time in which it comes to a figure that is easy to grasp. */
static const char *say_rate(vp_summary *summary, double bytes_per_second) {
    double seconds = bytes_per_second >= 1 << 19 ? 1 : bytes_per_second * 60 >= 1 << 19 ? 60 : 3600;
    return vp_say(summary, "%s %s",
                  vp_say_bytes(summary, (uint64_t)VP_MIN(bytes_per_second * seconds, 1e18)),
                  seconds == 1    ? "a second"
                  : seconds == 60 ? "a minute"
                                  : "an hour");
}

static const char *say_doubt(const vp_leak *leak) {
    if (leak->in_service)
        return "";
    return leak->under_repeated_work
               ? " It is no leak if the job needs it all."
               : " That may be just what the job builds: one pass cannot show a leak.";
}

static void notice_leaks(vp_summary *summary) {
    enum { MOST_LEAKS = 3 };
    const vp_heap_summary *heap = summary->heap;
    for (size_t i = 0; i < VP_MIN(heap->leaks.count, (size_t)MOST_LEAKS); i++) {
        const vp_leak *leak = &heap->leaks.items[i];
        if (leak->grown_bytes < heap->leaks.items[0].grown_bytes / 10)
            return;
        uint64_t length_ns = leak->to_ns - leak->from_ns;
        double share =
            vp_share_of(leak->live_bytes, (uint64_t)heap->sums.total[VP_VIEW_LIVE].bytes);
        bool is_minor = length_ns < 5 * VP_SECOND &&
                        leak->live_bytes < (uint64_t)heap->sums.total[VP_VIEW_PEAK].bytes / 10;
        bool leads = !is_minor && summary->profile->metric.view != VP_VIEW_ALLOCATED;
        const char *text =
            vp_say(summary, "%s: %s holds %s%s, and kept growing by about %s for %s.%s%s",
                   vp_is_likely_leak(leak) ? "Likely leak" : "Growth",
                   say_place(summary, leak->frame, true),
                   say_size(summary, heap->lines[leak->frame].in[VP_VIEW_LIVE]),
                   leak->processes > 1 ? vp_say(summary, " in %s",
                                                vp_say_count(summary, leak->processes, "process"))
                                       : "",
                   say_rate(summary, leak->bytes_per_second),
                   vp_say_rough_time(summary, length_ns, length_ns / 10),
                   say_holder(summary, leak->frame), say_doubt(leak));
        add(summary,
            (vp_finding){vp_is_likely_leak(leak) ? "leak" : "growth", text, leak->live_bytes, share,
                         (leads ? LEAK_RANK : 1.2) - 0.01 * (double)i, leak->frame,
                         .from_ns = leak->from_ns, .to_ns = leak->to_ns});
    }
}

static bool is_about_growth(const vp_finding *finding) {
    return !strcmp(finding->id, "leak") || !strcmp(finding->id, "growth");
}

static bool leaks(const vp_summary *summary, vp_id frame) {
    for (size_t i = 0; i < summary->findings.count; i++)
        if (summary->findings.items[i].frame == frame &&
            is_about_growth(&summary->findings.items[i]))
            return true;
    return false;
}

static const char *say_opening(vp_summary *summary) {
    const vp_heap_summary *heap = summary->heap;
    vp_heap_view view = summary->profile->metric.view;
    const char *size = say_size(summary, heap->sums.total[view]);
    size_t ended = 0;
    for (size_t i = 0; i < summary->processes.count; i++)
        ended += summary->processes.items[i].cpu_ns > 0;
    if (view == VP_VIEW_PEAK)
        return vp_say(
            summary,
            summary->trust.filtered ? "What was selected peaked at %s, %s after its start"
                                    : "The heap peaked at %s, after %s",
            size,
            vp_say_time(summary, heap->sums.peak_ns - VP_MIN(heap->sums.peak_ns, heap->start_ns)));
    if (view == VP_VIEW_ALLOCATED)
        return vp_say(summary, "%s was allocated in all", size);
    if (ended > 1 && !vp_has_note(summary->profile, VP_NOTE_CUT_AT))
        return vp_say(summary, "%s still held %s as they ended",
                      vp_say_count(summary, ended, "process"), size);
    return vp_say(summary, "%s was still held at the end", size);
}

static void notice_largest_lines(vp_summary *summary) {
    enum { MOST_LINES = 3 };
    const vp_heap_summary *heap = summary->heap;
    const vp_hot_line *lines = summary->own_lines.items;
    vp_heap_view view = summary->profile->metric.view;
    if (!summary->own_lines.count) {
        add(summary, (vp_finding){"empty",
                                  summary->trust.filtered
                                      ? "No sampled blocks match the filter in this view."
                                      : vp_say(summary, "No sampled block was %s.",
                                               vp_say_heap_view(summary)),
                                  .rank = VIEW_RANK});
        return;
    }
    double share = vp_share_of(lines->ns, summary->view_ns);
    bool is_known = leaks(summary, lines->frame);
    const char *text =
        vp_say(summary, "%s%s %s (%s) came from %s", say_opening(summary),
               share < VP_NOTABLE_SHARE ? ", spread over many lines. At most" : ":",
               say_size(summary, heap->lines[lines->frame].in[view]), vp_say_share(summary, share),
               say_place(summary, lines->frame, !is_known));
    size_t named = 1;
    for (; named < VP_MIN(summary->own_lines.count, (size_t)MOST_LINES) &&
           vp_share_of(lines[named].ns, summary->view_ns) >= VP_NOTABLE_SHARE;
         named++)
        text = vp_say(summary, "%s, %s from %s", text,
                      say_size(summary, heap->lines[lines[named].frame].in[view]),
                      say_place(summary, lines[named].frame, false));
    bool is_kept = view != VP_VIEW_ALLOCATED && !is_known && named == 1 &&
                   (uint64_t)heap->lines[lines->frame].in[VP_VIEW_LIVE].bytes >= lines->ns / 10 * 9;
    text = vp_say(summary, "%s.%s", text, is_kept ? say_holder(summary, lines->frame) : "");
    add(summary, (vp_finding){vp_heap_view_name(view), text, summary->view_ns, share, VIEW_RANK,
                              lines->frame});
}

/* By Little's law, a block's mean life is what was held over time, divided by what was allocated.
 */
static void notice_churn(vp_summary *summary) {
    enum { LEAST_BYTES = 100 << 20, LEAST_BLOCKS = 20, LIVES_IN_A_RUN = 20 };
    const vp_heap_summary *heap = summary->heap;
    double seconds = (double)summary->wall_ns / 1e9;
    vp_heap_amount most = {0};
    vp_id found = 0;
    for (vp_id frame = 1; frame < summary->profile->frames.count; frame++) {
        vp_heap_amount allocated = heap->lines[frame].in[VP_VIEW_ALLOCATED];
        if (allocated.bytes > most.bytes && !leaks(summary, frame) &&
            allocated.blocks >= LEAST_BLOCKS && !vp_mostly_imports(&heap->lines[frame]) &&
            heap->lines[frame].in[VP_VIEW_PEAK].bytes < allocated.bytes / 5 &&
            heap->lines[frame].byte_seconds / (double)allocated.bytes < seconds / LIVES_IN_A_RUN) {
            most = allocated;
            found = frame;
        }
    }
    uint64_t bytes = (uint64_t)most.bytes;
    double share = vp_share_of(bytes, (uint64_t)heap->sums.total[VP_VIEW_ALLOCATED].bytes);
    /* An allocator takes under a percent of the time to hand out less than this in a second. */
    const double least_rate = 20 << 20;
    if (bytes < LEAST_BYTES || share < VP_LARGE_SHARE || (double)bytes < least_rate * seconds)
        return;
    const char *text =
        vp_say(summary, "Churn: %s allocated %s (%s) in short-lived blocks of about %s each.",
               say_place(summary, found, true), say_size(summary, most),
               say_rate(summary, (double)bytes / seconds),
               vp_say_bytes(summary, bytes / (uint64_t)most.blocks));
    add(summary,
        (vp_finding){"churn", text, bytes, share,
                     summary->profile->metric.view == VP_VIEW_ALLOCATED ? 1.4 : ASIDE_RANK, found});
}

static bool is_notable(vp_residence reading) {
    /* The code of a few large libraries comes to less than this. */
    enum { LEAST_BYTES = 80 << 20 };
    return reading.unexplained_bytes >= LEAST_BYTES &&
           reading.unexplained_bytes >= reading.resident_bytes / 4;
}

static void notice_unexplained(vp_summary *summary) {
    const vp_heap_summary *heap = summary->heap;
    bool at_end = is_notable(heap->at_end);
    vp_residence reading = at_end ? heap->at_end : heap->at_highest;
    if (!is_notable(reading))
        return;
    bool was_freed = reading.most_held_bytes - reading.held_bytes >= reading.unexplained_bytes / 2;
    const char *text = vp_say(
        summary, "%s, no live block explains %s of the %s that was resident%s. %s",
        at_end ? "At the end" : "At its highest", vp_say_bytes(summary, reading.unexplained_bytes),
        vp_say_bytes(summary, reading.resident_bytes),
        summary->processes.count > 1
            ? vp_say(summary, " in process %" PRIu32,
                     summary->profile->processes.items[reading.process].pid)
            : "",
        was_freed
            ? vp_say(summary,
                     "The heap had held %s before, so this is likely freed memory that the "
                     "allocator keeps.",
                     vp_say_bytes(summary, reading.most_held_bytes))
            : "It may be libraries' code, mapped files, shared memory, or gaps between blocks.");
    add(summary,
        (vp_finding){"unexplained", text, reading.unexplained_bytes,
                     vp_share_of(reading.unexplained_bytes, reading.resident_bytes),
                     reading.unexplained_bytes > summary->view_ns ? VIEW_RANK + 0.1 : 1.1});
}

static void notice_kill(vp_summary *summary) {
    enum { KILL = 9 };
    const vp_profile *profile = summary->profile;
    const vp_heap_sums *sums = &summary->heap->sums;
    vp_tally held = {&summary->failed};
    for (size_t i = 0; i < sums->sites.count; i++) {
        vp_id process = vp_process_of_site(summary, &sums->sites.items[i]);
        const vp_status *status = &profile->statuses.items[process];
        if (status->ending == VP_ENDING_KILLED && status->code == KILL)
            vp_tally_add(&held, process, (uint64_t)sums->sites.items[i].in[VP_VIEW_LIVE].bytes);
    }
    vp_tally_entry most = vp_tally_largest(&held);
    vp_tally_free(&held);
    if (!most.amount || vp_has_note(profile, VP_NOTE_CUT_AT))
        return;
    const vp_process *process = &profile->processes.items[most.key];
    const char *text =
        vp_say(summary,
               "Process %" PRIu32 " (%s) held %s when it was killed by SIGKILL, which is what the "
               "out-of-memory killer sends.",
               process->pid, vp_say_briefly(summary, process->command, 40),
               vp_say_bytes(summary, most.amount));
    add(summary, (vp_finding){"killed", text, most.amount,
                              vp_share_of(most.amount, (uint64_t)sums->total[VP_VIEW_LIVE].bytes),
                              KILLED_RANK});
}

void vp_notice_heap(vp_summary *summary) {
    notice_kill(summary);
    notice_leaks(summary);
    notice_largest_lines(summary);
    notice_unexplained(summary);
    notice_churn(summary);
}

/* Whoever asked for the heap wants to hear of it first, but the time keeps half of the room. */
void vp_notice_peak(vp_summary *summary) {
    enum { MOST_FINDINGS = 2, NOTABLE_BYTES = 16 << 20 };
    const vp_summary *peak = summary->heap ? summary->heap->peak : NULL;
    for (size_t i = 0, taken = 0; peak && i < peak->findings.count && taken < MOST_FINDINGS; i++) {
        vp_finding finding = peak->findings.items[i];
        if (finding.rank < 1 || leaks(summary, finding.frame) || finding.rank == KILLED_RANK ||
            (finding.ns < NOTABLE_BYTES && strcmp(finding.id, "leak") != 0))
            continue;
        vp_summary_push(summary, &summary->findings, finding);
        taken++;
    }
}

void vp_add_heap_coverage(vp_summary *summary, vp_buffer *text) {
    const vp_profile *profile = summary->profile;
    uint64_t interval_bytes = 0, unsampled = 0;
    for (size_t id = 1; id < profile->statuses.count; id++) {
        interval_bytes = VP_MAX(interval_bytes, profile->statuses.items[id].heap.interval_bytes);
        unsampled += !profile->statuses.items[id].heap.interval_bytes;
    }
    uint64_t margin = vp_heap_margin(summary->heap->sums.total[profile->metric.view]);
    vp_buffer_printf(text, "One allocation was sampled for each %s%s. ",
                     vp_say_bytes(summary, interval_bytes),
                     summary->trust.filtered ? ", and a filter selected some" : "");
    if (margin)
        vp_buffer_printf(text, "The total's margin is %s. ", vp_say_bytes(summary, margin));
    if (unsampled)
        vp_buffer_printf(text, "The heap of %s was not sampled. ",
                         vp_say_count(summary, unsampled, "process"));
}

void vp_add_heap_losses(vp_summary *summary, vp_buffer *text) {
    const vp_heap_sums *sums =
        summary->heap->peak ? &summary->heap->peak->heap->sums : &summary->heap->sums;
    if (sums->dropped_blocks)
        vp_buffer_printf(text, "The recording dropped %s, so sizes are too low. ",
                         vp_say_count(summary, sums->dropped_blocks, "sampled block"));
    if (sums->dropped_frees)
        vp_buffer_printf(text, "The recording dropped %s, so what is held may be too high. ",
                         vp_say_count(summary, sums->dropped_frees, "free"));
    if (sums->dropped_blocks || sums->dropped_frees)
        vp_buffer_add_text(text, "Growth in such a process is not judged. ");
}
