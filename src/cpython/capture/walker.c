/* Runs in the signal handler. */
/* Finds the interrupted thread's state, and from it the frames. */
#include "asyncio.h"
#include "system.h"

#include <stdatomic.h>

_Atomic uintptr_t vp_python_ending_thread;

/* Old versions do not say which thread is in a subinterpreter, but its C stack does. */
static void prefer_subinterpreter(vmprof_walk *walk, PyThreadState *thread,
                                  const PyThreadState **found) {
#if VP_HAS_C_RECORDS
    const PyThreadState *holder = vp_state_with_gil();
    uintptr_t record;
    if (holder && PyInterpreterState_Head() != PyInterpreterState_Main() &&
        vp_read_pointer(walk, &holder->cframe, &record) && record >= walk->stack_low &&
        record < walk->stack_high && vmprof_walk_read(walk, holder, thread, sizeof *thread))
        *found = holder;
#endif
    (void)walk, (void)thread, (void)found;
}

bool vp_python_thread(vmprof_walk *walk, PyThreadState *thread, const PyThreadState **found) {
    if (!walk->on_thread)
        return vp_python_sleeping_thread(walk, thread, found);
    const PyThreadState *own = vp_python_own_state(walk);
    if (own == VP_STATE_OUT_OF_REACH && !vp_python_sleeping_thread(walk, thread, &own))
        return false;
    *found = own;
    if (!own)
        return true;
    uintptr_t ending = atomic_load(&vp_python_ending_thread);
    if (ending ? ending != walk->thread : vp_is_finalizing())
        return false;
    *thread = *own;
    prefer_subinterpreter(walk, thread, found);
    return true;
}

bool vp_python_walk(vmprof_walk *walk) {
    PyThreadState thread;
    const PyThreadState *found;
    if (!vp_python_thread(walk, &thread, &found))
        return false;
    if (!found)
        return true;
    if (walk->wait_address)
        vp_python_classify_wait(walk, &thread);
    if (walk->wait == VMPROF_WAIT_LOCK && walk->asleep)
        vp_python_find_lock_holder(walk, &thread);
    if (walk->wants_name)
        vp_python_name_thread(walk, &thread);
    vp_python_walk_garbage(walk, found, &thread);
    vp_python_step step = {0};
    bool in_loop = vp_find_step(walk, found, &thread, &step);
    if (!vp_python_walk_frames(walk, found, &thread, &step))
        return false;
    /* A loop counts its steps by entering a context for each. */
    if (in_loop && (step.is_under_way || !walk->asleep))
        walk->step = thread.context_ver;
    return true;
}
