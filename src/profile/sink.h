/* Where records go. Writers and the model implement this; readers and the collector drive it.
 *
 * A record is defined before anything refers to it, and is only borrowed during the call. Equal
 * records may be defined twice under two numbers. Samples of one thread come roughly in order of
 * time. A sink that fails sets `failed`, and ignores all that follows. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "profile/records.h"

typedef struct vp_sink vp_sink;

typedef struct {
    /* Each of these seven defines the next number of its kind. */
    void (*process)(vp_sink *, const vp_process *);
    void (*thread)(vp_sink *, const vp_thread *);
    void (*module)(vp_sink *, const vp_module *);
    void (*function)(vp_sink *, const vp_function *);
    void (*frame)(vp_sink *, const vp_frame *);
    void (*stack)(vp_sink *, const vp_stack *);
    void (*label_set)(vp_sink *, const vp_label_set *);

    void (*sample)(vp_sink *, const vp_sample *);
    void (*rename_thread)(vp_sink *, vp_id thread, const char *name);
    void (*status)(vp_sink *, const vp_status *);
    void (*exit)(vp_sink *, const vp_exit *);
    void (*memory)(vp_sink *, const vp_memory_use *);
    void (*note)(vp_sink *, const vp_note *);
    void (*heap_change)(vp_sink *, const vp_heap_change *);
    void (*heap_holder)(vp_sink *, const vp_heap_holder *);
    void (*request)(vp_sink *, const vp_request *);

    /* Makes all so far survive the death of this process. */
    void (*flush)(vp_sink *);
    /* Writes what remains, and frees the sink. False, with `error` filled, if it ever failed. */
    bool (*close)(vp_sink *, vp_error *error);
} vp_sink_methods;

struct vp_sink {
    const vp_sink_methods *methods;
    bool failed;
    vp_error error;
};
