/* A finding is one function that looks at the summary, and a line in the list of findings.c. */
#pragma once

#include "report/parts.h"
#include "report/words.h"

/* A report has room for few findings, so each must be worth acting on. A tenth of a run is about
 * the least gain that stands out from the noise between runs, and a fifth is plain to see. */
#define VP_NOTABLE_SHARE 0.1
#define VP_LARGE_SHARE 0.2
/* A cause that need not be the main one is worth a finding from this share on. */
#define VP_SECOND_SHARE 0.15
/* One cause that has this share of a time is spoken of as the only one. */
#define VP_NEARLY_ALL 0.9

/* `rank` is about the share of the run that acting on it could win back. A fault that holds up
 * other threads or requests adds 1, and a finding that only explains others stays below 0.1. */
void vp_add_finding(vp_summary *summary, const char *id, double rank, uint64_t ns, double share,
                    const char *text);
/* Sets of states. */
enum {
    VP_ON_CPU = 1 << VP_STATE_RUNNING,
    VP_ASLEEP = 1 << VP_STATE_LOCK | 1 << VP_STATE_BLOCKED,
    VP_ANY_STATE = ((1 << VP_STATES) - 1) & ~(1 << VP_STATE_AWAITING),
};
/* Gives the finding that was added last its frame, thread and window. They are those of the samples
 * in `states` whose stacks hold `frame`. A `frame` of 0 means any stack. */
void vp_locate_finding(vp_summary *summary, vp_id frame, unsigned states);
/* "work (app.py:12)", then the line's text in backquotes if it is at hand. */
const char *vp_quote_frame(vp_summary *summary, vp_id frame);
/* "line 12", and likewise. */
const char *vp_quote_line(vp_summary *summary, vp_id frame);
/* Where the program waits for much of the run while its own workers are busy; NULL if nowhere. */
const vp_wait *vp_wait_for_workers(const vp_summary *summary);
/* How long the run lasted, without the time in which a server had nothing to do. */
uint64_t vp_working_ns(const vp_summary *summary);

void vp_notice_children(vp_summary *summary);
void vp_notice_killed(vp_summary *summary);
void vp_notice_memory_growth(vp_summary *summary);
void vp_notice_hot_code(vp_summary *summary);
void vp_notice_waiting_for_workers(vp_summary *summary);
void vp_notice_gil_contention(vp_summary *summary);
void vp_notice_lock_contention(vp_summary *summary);
void vp_notice_waiting(vp_summary *summary);
void vp_notice_cpu_shortage(vp_summary *summary);
void vp_notice_compiled_code(vp_summary *summary);
void vp_notice_stops(vp_summary *summary);
void vp_notice_routes(vp_summary *summary);
void vp_notice_event_loops(vp_summary *summary);
/* The event loops ran for `span_ns` in all, and their tasks were suspended for `awaited_ns`. */
void vp_notice_serial_awaits(vp_summary *summary, uint64_t span_ns, uint64_t busy_ns,
                             uint64_t awaited_ns);
