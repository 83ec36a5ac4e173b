/* This process's part of the output. All for the collector, with times on the monotonic clock. */
#pragma once

#include "collector/codes.h"
#include "recorder/settings.h"
#include "recorder/threads.h"

bool vp_stream_open(vp_settings *settings, uint64_t asked_period_ns, vp_error *error);
bool vp_stream_failed(void);
/* Makes all so far survive the process. */
void vp_stream_write_out(void);
/* The same, with the totals. */
void vp_stream_flush(vp_ending ending, int code);
bool vp_stream_close(vp_error *error);

vp_codes *vp_stream_codes(void);

/* Each gives the number of a record, which it defines if need be. */
vp_id vp_stream_thread(vp_thread_slot *thread);
vp_id vp_stream_stack(const vp_raw_frame *frames, uint32_t depth);
vp_id vp_stream_labels(vmprof_labels labels);

void vp_stream_sample(vp_thread_slot *thread, vp_sample sample);
/* Looks for a new name of a thread that has been defined. */
void vp_stream_rename(vp_thread_slot *thread);
/* A VM's name for a thread, which from now on stands in place of the OS's. */
void vp_stream_name(vp_thread_slot *thread, const char *name);
void vp_stream_exit(vp_exit exit);
/* Records the resident size if it has changed. Unless `due`, it looks only now and then. */
void vp_stream_memory(bool due);
/* Tells the user and the profile, once. `sentence` is a constant. */
void vp_stream_warn(const char *sentence);
