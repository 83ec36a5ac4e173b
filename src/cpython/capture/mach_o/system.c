#include "cpython/capture/system.h"

#include <dlfcn.h>
#include <mach-o/getsect.h>

void vp_python_find_segments(vp_segments *segments) {
    static const char *const NAMES[] = {"__TEXT", "__DATA", "__DATA_CONST"};
    Dl_info interpreter;
    if (!dladdr((const void *)PyEval_EvalCode, &interpreter))
        return;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(NAMES); i++) {
        unsigned long size = 0;
        uintptr_t low = (uintptr_t)getsegmentdata(interpreter.dli_fbase, NAMES[i], &size);
        segments->readable[i] = (vp_range){low, low ? low + size : 0};
        (i ? segments->writable : segments->executable)[i] = segments->readable[i];
    }
}

/* A thread's first use of a thread-local variable calls malloc. */
const PyThreadState *vp_python_own_state(vmprof_walk *walk) {
    (void)walk;
    return VP_HAS_STATE_VARIABLE ? VP_STATE_OUT_OF_REACH : PyGILState_GetThisThreadState();
}
