/* Runs in the signal handler. */
/* The labels that C code gives its thread. They reach a sample as a VM with no frames. */
#include "platform/thread_local.h"
#include "recorder/labels.h"

bool vp_walk_thread_labels(vmprof_walk *walk) {
    volatile vmprof_labels *current = vp_own_labels();
    vmprof_labels labels = 0;
    if (walk->on_thread)
        labels = *current;
    else
        vmprof_walk_read(walk, vp_thread_local_of(walk->thread, (const void *)current), &labels,
                         sizeof labels);
    if (labels)
        walk->labels = labels;
    return true;
}
