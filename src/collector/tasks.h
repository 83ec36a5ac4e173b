/* Accounts for the time of stacks that are on no thread, such as tasks that await. VMs count them
 * now and then, and a count holds until the next. All for the collector. */
#pragma once

#include "collector/pass.h"
#include "recorder/threads.h"

/* Drops every count. `abandon` is for the child of a fork, which must not touch its parent's. */
void vp_suspended_reset(bool abandon);
/* Before the queue is drained. Does nothing until its last turn is paid for. While a long one
 * goes on, it calls `keep_up`, which may drain the queue. */
void vp_suspended_survey(vp_survey_kind kind, void (*keep_up)(void));
/* One of the stacks that it sent, on its arrival. */
void vp_suspended_found(vp_thread_slot *thread, unsigned vm, vp_id stack, vp_id labels,
                        uint64_t count);
/* After the drain: writes the time so far. */
void vp_suspended_write(void);
