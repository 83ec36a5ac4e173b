/* Runs in the signal handler. */
#include "cpython/capture/system.h"

const PyThreadState *vp_python_own_state(vmprof_walk *walk) {
    (void)walk;
    return PyGILState_GetThisThreadState();
}
