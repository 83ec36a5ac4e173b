/* Runs in the signal handler. */
#include "cpython/capture/elf/own_state.h"

uintptr_t vp_python_state_offset;

const PyThreadState *vp_python_own_state(vmprof_walk *walk) {
    if (!VP_HAS_STATE_VARIABLE)
        return PyGILState_GetThisThreadState();
    return vp_python_state_offset
               ? *(const PyThreadState *const *)(walk->thread + vp_python_state_offset)
               : VP_STATE_OUT_OF_REACH;
}
