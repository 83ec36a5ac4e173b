/* Runs while a thread is suspended. */
/* The module's own thread-local storage, found by hand: GCC would allocate at a thread's first
 * access, and no compiler can be asked for another thread's. */
#include "platform/thread_local.h"

#include "platform/windows/sections.h"
#include "recorder/windows/known.h"

typedef struct {
    vmprof_stack stack;
    volatile vmprof_labels labels;
    volatile uint32_t deferring_slot;
} variables;

VP_IN_SECTION(".tls$V") static variables pattern;

static variables *current_variables(void) {
    enum { STORAGE_IN_TEB = 0x58 };
    static variables none; /* for a thread that is held before the loader has given it any */
    char *const *by_module = *(char **const *)((const char *)vp_current_block() + STORAGE_IN_TEB);
    char *storage = by_module ? by_module[*(const ULONG *)_tls_used.AddressOfIndex] : NULL;
    return storage
               ? (variables *)(storage + ((uintptr_t)&pattern - _tls_used.StartAddressOfRawData))
               : &none;
}

vmprof_stack *vmprof_stack_place_(void) {
    return &current_variables()->stack;
}

volatile vmprof_labels *vp_own_labels(void) {
    return &current_variables()->labels;
}

volatile uint32_t *vp_own_deferring_slot(void) {
    return &current_variables()->deferring_slot;
}

/* Threads are read only while they are held, when the caller's copy is theirs. */
const void *vp_thread_local_of(uintptr_t thread, const void *own) {
    (void)thread;
    return own;
}

const void *vmprof_walk_teb(vmprof_walk *walk) {
    (void)walk;
    return vp_current_block();
}
