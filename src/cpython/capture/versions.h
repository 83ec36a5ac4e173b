/* Every difference between the versions of CPython. Accessors take a frame, thread state or code
 * object that can be read, which may be a copy; addresses that they return may not be readable. */
#pragma once

#define Py_BUILD_CORE_MODULE
#include <Python.h>

#include <internal/pycore_context.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#include <stdbool.h>

#include "vmprof.h"

#define VP_SINCE(minor) (PY_MAJOR_VERSION > 3 || PY_MINOR_VERSION >= (minor))

#ifdef Py_GIL_DISABLED
#define VP_ABI_FLAGS "t"
#else
#define VP_ABI_FLAGS ""
#endif

/* ---- Frames ---- */

#if VP_SINCE(14)
#include <internal/pycore_interpframe.h>
#elif VP_SINCE(11)
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

/* From 3.11, frames lie on a stack of chunks, and one C call of the interpreter runs many. */
#define VP_HAS_FRAME_STACK VP_SINCE(11)
/* Until 3.12, each C call of the interpreter links a record on the C stack to the thread state. */
#define VP_HAS_C_RECORDS (!VP_SINCE(13))
/* From 3.12, each also puts a frame of its own there, under the first real one. */
#define VP_HAS_ENTRY_FRAMES VP_SINCE(12)

#if VP_HAS_FRAME_STACK
typedef _PyInterpreterFrame vp_frame;
#define VP_FRAME_HEADER offsetof(vp_frame, localsplus)
#define VP_CODE_HEADER offsetof(PyCodeObject, co_code_adaptive)
#else
typedef PyFrameObject vp_frame;
#define VP_FRAME_HEADER offsetof(vp_frame, f_blockstack)
#define VP_CODE_HEADER sizeof(PyCodeObject)
#endif

#if !VP_SINCE(11)
typedef CFrame vp_c_record;
#elif VP_HAS_C_RECORDS
typedef _PyCFrame vp_c_record;
#endif

static inline const PyCodeObject *vp_frame_code(const vp_frame *frame) {
#if VP_SINCE(14)
    return (const PyCodeObject *)(frame->f_executable.bits & ~(uintptr_t)3);
#elif VP_SINCE(13)
    return (const PyCodeObject *)frame->f_executable;
#else
    return frame->f_code;
#endif
}

/* NULL if the thread is in no Python code. False if it cannot be read. */
static inline bool vp_top_frame(vmprof_walk *walk, const PyThreadState *thread,
                                const vp_frame **top) {
#if VP_SINCE(15)
    *top = thread->current_frame == thread->base_frame ? NULL : thread->current_frame;
#elif VP_SINCE(13)
    *top = thread->current_frame;
#elif VP_SINCE(11)
    return vmprof_walk_read(walk, &thread->cframe->current_frame, (void *)top, sizeof(void *));
#else
    *top = thread->frame;
#endif
    (void)walk;
    return true;
}

#if VP_HAS_FRAME_STACK
static inline const vp_frame *vp_frame_caller(const vp_frame *frame, const PyThreadState *thread) {
#if VP_SINCE(15)
    if (frame->previous == thread->base_frame)
        return NULL;
#endif
    (void)thread;
    return frame->previous;
}

/* The last frame of one C call of the interpreter, going outwards. */
static inline bool vp_frame_is_entry(const vp_frame *frame) {
#if VP_HAS_ENTRY_FRAMES
    return frame->owner > FRAME_OWNED_BY_FRAME_OBJECT;
#else
    return frame->is_entry;
#endif
}

/* In code units from the start of the bytecode; -1 before the first. */
static inline bool vp_frame_position(vmprof_walk *walk, const PyThreadState *thread,
                                     const vp_frame *frame, const PyCodeObject *code,
                                     ptrdiff_t *position) {
    const char *bytecode = vp_frame_code(frame)->co_code_adaptive;
#ifdef Py_GIL_DISABLED
    /* Each thread runs a copy of its own. The list of them can be freed under a thread that is in C
     * code, detached. */
    if (frame->tlbc_index) {
        enum { ATTACHED = 1 };
        const _PyCodeArray *copies = code->co_tlbc;
        if (walk->on_thread && thread->state == ATTACHED &&
            (size_t)frame->tlbc_index < (size_t)copies->size)
            bytecode = copies->entries[frame->tlbc_index];
        else if (!vmprof_walk_read(walk, copies->entries + frame->tlbc_index, (void *)&bytecode,
                                   sizeof bytecode))
            return false;
    }
#endif
    (void)walk, (void)thread;
#if VP_SINCE(13)
    *position = ((intptr_t)frame->instr_ptr - (intptr_t)bytecode) / 2;
#else
    *position = ((intptr_t)frame->prev_instr - (intptr_t)bytecode) / 2;
#endif
    return *position >= -1 && *position <= code->ob_base.ob_size;
}

/* The frame of the generator or coroutine that holds this exception state, if one does. */
static inline const vp_frame *vp_frame_with_exception_state(const _PyErr_StackItem *state) {
    return (const vp_frame *)((uintptr_t)state - offsetof(PyGenObject, gi_exc_state) +
                              offsetof(PyGenObject, gi_iframe));
}
#endif

/* ---- Code objects ---- */

#define VP_HAS_QUALIFIED_NAMES VP_SINCE(11)
#define VP_HAS_LOCATION_TABLES VP_SINCE(11)

static inline const PyObject *vp_code_name(const PyCodeObject *code) {
#if VP_HAS_QUALIFIED_NAMES
    return code->co_qualname;
#else
    return code->co_name;
#endif
}

/* ---- The runtime ---- */

/* Safe in a signal handler. */
static inline bool vp_is_finalizing(void) {
#if VP_SINCE(13)
    return Py_IsFinalizing();
#else
    return _Py_IsFinalizing();
#endif
}

/* Before 3.12, a thread's own state stays that of the first interpreter that it entered. This gives
 * the state that holds the GIL, whichever thread's that is; later versions have no need of it. */
static inline const PyThreadState *vp_state_with_gil(void) {
#if VP_SINCE(12)
    return NULL;
#else
    return _PyThreadState_UncheckedGet();
#endif
}

static inline PyThreadState *const *vp_first_thread_field(const PyInterpreterState *interpreter) {
#if VP_SINCE(11)
    return &interpreter->threads.head;
#else
    return &interpreter->tstate_head;
#endif
}

/* The address of the thread's GIL; NULL if it cannot be read. */
static inline const struct _gil_runtime_state *vp_gil_of(vmprof_walk *walk,
                                                         const PyThreadState *thread) {
#if VP_SINCE(12)
    const struct _gil_runtime_state *gil = NULL;
    vmprof_walk_read(walk, &thread->interp->ceval.gil, (void *)&gil, sizeof(void *));
    return gil;
#else
    (void)walk, (void)thread;
    return &_PyRuntime.ceval.gil;
#endif
}

#if VP_SINCE(13)
#define VP_MODULE_SLOTS {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#else
#define VP_MODULE_SLOTS
#endif
