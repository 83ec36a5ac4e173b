/* The collector's output: one stream of records, for all of its processes. */
#pragma once

#include "collector/process.h"
#include "collector/stacks.h"

/* What one sink has been told. A rotation starts it again. */
typedef struct {
    vp_sink *sink;
    uint64_t unix_offset_ns; /* from the monotonic clock */
    vp_stacks stacks;
    vp_intern label_sets;
    vp_id process_count, thread_count, label_sets_before;
    vp_sample short_lives[32]; /* the latest samples that stood for them: see short_lives.h */
    size_t short_life_count;
} vp_stream;

/* False when memory ran out. */
bool vp_stream_open(vp_stream *stream, vp_output *output, unsigned flags);
/* Makes all so far survive the death of this process. */
void vp_stream_write_out(vp_stream *stream);
/* False if it ever failed. */
bool vp_stream_close(vp_stream *stream, vp_error *error);
void vp_stream_exit(vp_stream *stream, vp_exit exit);

/* Each gives the number of a record, which it defines if need be. */
vp_id vp_stream_thread(vp_tracked_process *process, vp_tracked_thread *thread);
vp_id vp_stream_stack(vp_tracked_process *process, const vp_raw_frame *frames, uint32_t depth);
/* `added` may be NULL. */
vp_id vp_stream_labels(vp_tracked_process *process, vmprof_labels labels, const vp_label *added);
void vp_stream_define_labels(vp_tracked_process *process, vmprof_labels labels, const char *set,
                             size_t size);

void vp_stream_sample(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample sample);
void vp_stream_request(vp_tracked_process *process, vp_request request);
/* Asks the OS for the thread's name, unless a VM has given it one. */
void vp_stream_rename(vp_tracked_process *process, vp_tracked_thread *thread);
void vp_stream_name(vp_tracked_process *process, vp_tracked_thread *thread, const char *name);
/* Records the resident size if it has changed. Unless `due`, it looks only now and then. */
void vp_stream_memory(vp_tracked_process *process, bool due);
/* Adds a sentence to the line on trust, once. Returns whether it is new. */
bool vp_stream_caveat(vp_tracked_process *process, const char *sentence);
/* Writes the process's totals so far. */
void vp_stream_status(vp_tracked_process *process, vp_ending ending, int code);
/* Has the process go on in a new sink, as if its recording began there. */
void vp_stream_restart(vp_tracked_process *process);

/* When a process that has ended did so, as far as we know. */
uint64_t vp_process_end_ns(const vp_tracked_process *process);
