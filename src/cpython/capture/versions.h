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

/* From 3.15, PyGILState_GetThisThreadState() reads a thread-local variable, not a thread key. */
#define VP_HAS_STATE_VARIABLE VP_SINCE(15)

/* ---- Frames ---- */

#if VP_SINCE(14)
#include <internal/pycore_frame.h>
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
        if (walk->on_thread && thread && thread->state == ATTACHED &&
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

static inline PyObject *const *vp_modules_field(const PyInterpreterState *interpreter) {
#if VP_SINCE(12)
    return &interpreter->imports.modules;
#else
    return &interpreter->modules;
#endif
}

/* Needs no GIL. */
static inline int64_t vp_python_now_ns(void) {
#if VP_SINCE(13)
    PyTime_t now;
    PyTime_MonotonicRaw(&now);
    return now;
#else
    return _PyTime_GetMonotonicClock();
#endif
}

#define VP_GC_KNOWS_ITS_FRAME VP_SINCE(15)
#ifdef Py_GIL_DISABLED
#define VP_HAS_GIL 0
#else
#define VP_HAS_GIL 1
#endif

/* They go by several names, but always lie just before the permanent one. */
static inline const struct gc_generation *vp_generations(const PyInterpreterState *interpreter) {
    return (const struct gc_generation *)((uintptr_t)&interpreter->gc.permanent_generation -
                                          NUM_GENERATIONS * sizeof(struct gc_generation));
}

/* ---- Dicts and attributes ---- */

#if VP_SINCE(11)
#include <internal/pycore_dict.h>
typedef PyDictKeysObject vp_dict_keys;
#define vp_dict_slots(keys) ((size_t)1 << ((keys)->dk_log2_size & 31))
#define vp_dict_holds_hashes(keys) ((keys)->dk_kind == DICT_KEYS_GENERAL)
#define vp_dict_values(address) ((address) ? (address)->values : NULL)
#else
typedef struct {
    Py_ssize_t references, slots;
    void *look_up;
    Py_ssize_t usable, entries;
    char dk_indices[];
} vp_dict_keys;
#define vp_dict_slots(keys) ((size_t)(keys)->slots)
#define vp_dict_holds_hashes(keys) true
#define vp_dict_values(address) (address)
#endif

/* Gives an instance's values, whose keys are its type's; or else NULL, and sets `dict` if it has
 * one.
 */
static inline PyObject *const *vp_managed_attributes(vmprof_walk *walk, const PyObject *object,
                                                     const PyTypeObject *type, unsigned long flags,
                                                     const PyObject **dict) {
    (void)walk, (void)object, (void)type, (void)flags, (void)dict;
#if VP_SINCE(11)
    const PyObject *const *before = (const PyObject *const *)object;
    const PyDictValues *values = NULL;
    if (!(flags & Py_TPFLAGS_MANAGED_DICT) ||
        !vmprof_walk_read(walk, (const void *)(before - (VP_HAS_GIL ? 3 : 1)), (void *)dict,
                          sizeof(void *)))
        return NULL;
#if VP_SINCE(13)
    Py_ssize_t size;
    if (!*dict && flags & Py_TPFLAGS_INLINE_VALUES &&
        vmprof_walk_read(walk, &type->tp_basicsize, &size, sizeof size))
        values = (const PyDictValues *)((const char *)object + size);
#elif VP_SINCE(12)
    if ((uintptr_t)*dict & 1)
        values = (const PyDictValues *)((uintptr_t)*dict + 1);
#else
    vmprof_walk_read(walk, (const void *)(before - 4), (void *)&values, sizeof(void *));
#endif
    return vp_dict_values(values);
#else
    return NULL;
#endif
}

/* ---- Values in frames, and generators ---- */

/* Each is a word, which vp_read_value() turns into an object's address. */
static inline const uintptr_t *vp_frame_locals(const vp_frame *address) {
#if VP_HAS_FRAME_STACK
    return (const uintptr_t *)address->localsplus;
#else
    return (const uintptr_t *)address->f_localsplus;
#endif
}

static inline const uintptr_t *vp_frame_values(const vp_frame *address, const vp_frame *frame,
                                               const PyCodeObject *code) {
    (void)address, (void)frame, (void)code;
#if VP_HAS_FRAME_STACK
    return vp_frame_locals(address) + code->co_nlocalsplus;
#else
    return (const uintptr_t *)frame->f_valuestack;
#endif
}

static inline const PyObject *vp_read_value(vmprof_walk *walk, const uintptr_t *address) {
    uintptr_t value;
    return vmprof_walk_read(walk, address, &value, sizeof value)
               ? (const PyObject *)(value & ~(uintptr_t)3)
               : NULL;
}

#if !VP_HAS_FRAME_STACK
static inline const vp_frame *vp_frame_caller(const vp_frame *frame, const PyThreadState *thread) {
    (void)thread;
    return frame->f_back;
}

static inline bool vp_frame_position(vmprof_walk *walk, const PyThreadState *thread,
                                     const vp_frame *frame, const PyCodeObject *code,
                                     ptrdiff_t *position) {
    (void)walk, (void)thread, (void)code;
    *position = frame->f_lasti;
    return true;
}
#endif

static inline bool vp_is_generator_type(const PyTypeObject *type) {
    return type == &PyCoro_Type || type == &PyGen_Type || type == &PyAsyncGen_Type;
}

static inline const vp_frame *vp_generator_frame(vmprof_walk *walk, const PyObject *generator) {
    (void)walk;
#if VP_HAS_FRAME_STACK
    return (const vp_frame *)&((const PyGenObject *)generator)->gi_iframe;
#else
    const vp_frame *frame = NULL;
    vmprof_walk_read(walk, &((const PyGenObject *)generator)->gi_frame, (void *)&frame,
                     sizeof(void *));
    return frame;
#endif
}

static inline int vp_generator_state(vmprof_walk *walk, const PyObject *generator,
                                     const vp_frame *frame) {
    (void)walk, (void)generator, (void)frame;
#if VP_HAS_FRAME_STACK
    int8_t state = FRAME_EXECUTING;
    vmprof_walk_read(walk, &((const PyGenObject *)generator)->gi_frame_state, &state, 1);
    return state;
#else
    return frame->f_state;
#endif
}

/* It is suspended, or has not begun. */
static inline bool vp_generator_rests(vmprof_walk *walk, const PyObject *generator,
                                      const vp_frame *frame) {
    int state = vp_generator_state(walk, generator, frame);
    return state >= FRAME_CREATED && state < FRAME_EXECUTING;
}

/* What a generator that rests has handed over to with `await` or `yield from`; or NULL. */
static inline const PyObject *vp_generator_awaits(vmprof_walk *walk, const PyObject *generator,
                                                  const vp_frame *address, const vp_frame *frame,
                                                  const PyCodeObject *code) {
    (void)address, (void)code;
    int state = vp_generator_state(walk, generator, frame);
#if VP_SINCE(13)
    bool awaits = state > FRAME_SUSPENDED;
#elif VP_SINCE(11)
    uint8_t resume[2]; /* the next instruction, whose argument says what it resumes from */
    bool awaits = state == FRAME_SUSPENDED &&
                  vmprof_walk_read(walk, frame->prev_instr + 1, resume, 2) && resume[1] >= 2;
#else
    enum { YIELD_FROM = 72 };
    uint8_t next;
    const char *bytecode = ((const PyBytesObject *)code->co_code)->ob_sval;
    bool awaits =
        state == FRAME_SUSPENDED &&
        vmprof_walk_read(walk, bytecode + 2 * ((ptrdiff_t)frame->f_lasti + 1), &next, 1) &&
        next == YIELD_FROM;
#endif
#if VP_SINCE(14)
    const uintptr_t *top = (const uintptr_t *)frame->stackpointer - VP_SINCE(15);
#elif VP_SINCE(11)
    const uintptr_t *top = vp_frame_locals(address) + frame->stacktop;
#else
    const uintptr_t *top = vp_frame_values(address, frame, code) + frame->f_stackdepth;
#endif
    return awaits ? vp_read_value(walk, top - 1) : NULL;
}

/* ---- asyncio and locks, whose structures no header has ---- */

/* Else the loop is in the thread state's dict, and tasks are in a dict and a set of the module. */
#define VP_THREADS_KNOW_LOOPS VP_SINCE(13)
#define VP_THREADS_KNOW_TASKS VP_SINCE(14)
#define VP_LOOP_HAS_HOLDER (!VP_SINCE(12))
#define VP_ALL_TASKS (VP_SINCE(12) ? "_scheduled_tasks" : "_all_tasks")

typedef struct {
    PyObject_HEAD const PyObject *loop, *callback, *callback_context, *callbacks;
} vp_future_head;

/* From 3.14, the node of a list follows. */
typedef struct {
    const PyObject *waiter, *coroutine, *name, *context;
} vp_task_fields;

/* From those fields to the end of a task. */
#if VP_SINCE(14)
#define VP_TASK_TAIL (sizeof(vp_task_fields) + (VP_HAS_GIL ? 2 : 3) * sizeof(void *))
#elif VP_SINCE(13)
#define VP_TASK_TAIL sizeof(vp_task_fields)
#else
#define VP_TASK_TAIL                                                                               \
    _Py_SIZE_ROUND_UP(sizeof(vp_task_fields) + (VP_SINCE(11) ? 3 : 2) * sizeof(int), sizeof(void *))
#endif

typedef struct {
    PyObject_HEAD uintptr_t lock, owner;
} vp_reentrant_lock;

#if VP_SINCE(13)
#define VP_MODULE_SLOTS {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#else
#define VP_MODULE_SLOTS
#endif
