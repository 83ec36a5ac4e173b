/* The one thread that we add to the program. It starts the clocks, turns what the handlers send
 * into records, and looks at the threads that sleep. These all need the session's lock. */
#pragma once

#include "base/ending.h"
#include "recorder/settings.h"

/* Returns once samples are being taken. Makes the path in `settings` absolute. */
bool vp_collector_start(vp_settings *settings, unsigned turns, vp_error *error);
/* False if part of the recording could not be written. */
bool vp_collector_stop(vp_error *error);
/* Has all so far written, as if the process ended here. Safe in a signal handler. */
void vp_collector_flush(vp_ending ending, int code, uint64_t timeout_ns);

/* A child would find locked for ever whatever the collector holds at the fork. */
void vp_collector_before_fork(void);
void vp_collector_after_fork(bool in_child);
