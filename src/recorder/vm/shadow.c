/* Runs in the signal handler. */
#include "recorder/vm/shadow.h"

#include "platform/thread_local.h"

_Atomic vmprof_code vp_switching_code;

/* An entry on the heap has no anchor of its own. */
static uintptr_t anchor_of(vmprof_walk *walk, vmprof_stack entry) {
    uintptr_t address = (uintptr_t)entry;
    if (address >= walk->stack_low && address < walk->stack_high)
        return address;
    const vmprof_native_state *native = vmprof_walk_native_state(walk);
    return vp_entry_is_between(entry, native->low, native->high) ? address : 0;
}

bool vp_shadow_walk(vmprof_walk *walk) {
    vmprof_stack next = vmprof_current_stack_;
    if (!walk->on_thread &&
        !vmprof_walk_read(walk, vp_thread_local_of(walk->thread, &vmprof_current_stack_), &next,
                          sizeof(vmprof_stack)))
        return true; /* a thread that the C library does not know */
    for (vmprof_entry entry; next; next = entry.caller) {
        if (next == VMPROF_SWITCHING_) {
            vmprof_walk_frame(walk, atomic_load(&vp_switching_code), 0, 0);
            break;
        }
        if (!vmprof_walk_read(walk, next, &entry, sizeof entry) ||
            !vp_entry_is_intact(&entry, next))
            return false;
        if (!entry.code)
            vmprof_walk_anchor(walk, anchor_of(walk, next));
        else if (!vmprof_walk_frame(walk, entry.code, entry.line, anchor_of(walk, next)))
            break;
    }
    return true;
}
