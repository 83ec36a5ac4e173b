/* Runs in the signal handler. */
/* The labels that C code gives its thread. They reach a sample as a VM with no frames. */
#include <stdatomic.h>

#include "platform/thread_local.h"
#include "vmprof.h"

static bool walk_labels(vmprof_walk *walk) {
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

vmprof_labels vmprof_labels_swap(vmprof_labels labels) {
    static const vmprof_vm vm = {sizeof vm, "labels", .walk = walk_labels};
    static atomic_bool registered;
    if (!atomic_load_explicit(&registered, memory_order_relaxed) &&
        !atomic_exchange(&registered, true))
        vmprof_register_vm(&vm);
    volatile vmprof_labels *current = vp_own_labels();
    vmprof_labels before = *current;
    *current = labels;
    return before;
}
