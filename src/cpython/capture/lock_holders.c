/* Who holds the lock that a thread sleeps on. An RLock says so itself. A Lock is held by the one
 * thread that is inside a `with` on it, as shown by the __exit__ on that thread's value stack. */
#include "objects.h"
#include "system.h"

enum { MOST_THREADS = 128, MOST_FRAMES = 256, MOST_VALUES = 64 };

typedef struct {
    const vp_frame *address;
    vp_frame frame;
    PyCodeObject code;
} open_frame;

static bool open_at(vmprof_walk *walk, const vp_frame *address, open_frame *open) {
    open->address = address;
    return vmprof_walk_read(walk, address, &open->frame, VP_FRAME_HEADER);
}

/* False for the interpreter's own frames. */
static bool open_code(vmprof_walk *walk, open_frame *open) {
    return vmprof_walk_read(walk, vp_frame_code(&open->frame), &open->code, VP_CODE_HEADER) &&
           ((const PyObject *)&open->code)->ob_type == &PyCode_Type;
}

static const PyObject *value_at(vmprof_walk *walk, const open_frame *open, int index) {
    return vp_read_value(walk, vp_frame_values(open->address, &open->frame, &open->code) + index);
}

/* A lock is a pointer to a semaphore, or else a mutex whose address a waiter keeps just before a
 * semaphore of its own. */
static bool is_waited_for(vmprof_walk *walk, const char *semaphore, const PyObject *lock) {
    return lock && (vp_pointer_at(walk, lock + 1) == semaphore ||
                    vp_pointer_at(walk, semaphore - sizeof(void *)) == lock + 1);
}

/* Values above the top of the stack are stale, but harmless: only the right lock can match. */
static const PyObject *find_lock(vmprof_walk *walk, const open_frame *open) {
    const char *semaphore = vp_python_find_semaphore(walk);
    for (int i = 0; semaphore && i < Py_MIN(open->code.co_stacksize, MOST_VALUES); i++) {
        const PyObject *value = value_at(walk, open, i);
        if (vp_type_of(walk, value) == &PyCFunction_Type)
            value = VP_MEMBER(walk, PyCFunctionObject, value, m_self);
        if (is_waited_for(walk, semaphore, value))
            return value;
    }
    return NULL;
}

#if VP_HAS_FRAME_STACK

/* Six bits a byte, high ones first. */
static bool read_number(vmprof_walk *walk, const char **next, const char *end, ptrdiff_t *number) {
    uint8_t byte = 64;
    for (*number = 0; byte & 64; *number = (*number << 6 | (byte & 63)) & INT32_MAX, ++*next)
        if (*next >= end || !vmprof_walk_read(walk, *next, &byte, 1))
            return false;
    return true;
}

/* How many values an exception here would leave on the stack. Those are live. */
static int count_kept_values(vmprof_walk *walk, const open_frame *open) {
    const PyBytesObject *table = (const PyBytesObject *)open->code.co_exceptiontable;
    const char *next = table->ob_sval;
    const char *end = next + ((size_t)VP_MEMBER(walk, PyVarObject, table, ob_size) & 0xffff);
    ptrdiff_t position, start, size, target, depth;
    if (!vp_frame_position(walk, NULL, &open->frame, &open->code, &position))
        return 0;
    while (read_number(walk, &next, end, &start) && read_number(walk, &next, end, &size) &&
           read_number(walk, &next, end, &target) && read_number(walk, &next, end, &depth) &&
           start <= position)
        if (position < start + size)
            return (int)(depth >> 1);
    return 0;
}

#else

static int count_kept_values(vmprof_walk *walk, const open_frame *open) {
    int blocks = open->frame.f_iblock;
    PyTryBlock block;
    return blocks > 0 && blocks <= CO_MAXBLOCKS &&
                   vmprof_walk_read(walk, &open->address->f_blockstack[blocks - 1], &block,
                                    sizeof block)
               ? block.b_level
               : 0;
}

#endif

static bool is_condition_on(vmprof_walk *walk, const PyObject *object, const PyObject *lock) {
    return vp_python_type_is(walk, vp_type_of(walk, object), "Condition") &&
           vp_python_attribute(walk, object, "_lock") == lock;
}

/* The method is bound to its object, or lies under it. */
static bool is_exit_of(vmprof_walk *walk, const PyObject *method, const PyObject *above,
                       const PyObject *lock) {
    const PyTypeObject *type = vp_type_of(walk, method);
    const PyMethodDef *definition = NULL;
    if (type == &PyMethod_Type) {
        above = VP_MEMBER(walk, PyMethodObject, method, im_self);
        method = VP_MEMBER(walk, PyMethodObject, method, im_func);
        type = vp_type_of(walk, method);
    }
    if (type == &PyFunction_Type)
        return vp_python_text_is(walk, VP_MEMBER(walk, PyFunctionObject, method, func_name),
                                 "__exit__") &&
               is_condition_on(walk, above, lock);
    if (type == &PyCFunction_Type && VP_MEMBER(walk, PyCFunctionObject, method, m_self) == lock)
        definition = VP_MEMBER(walk, PyCFunctionObject, method, m_ml);
    else if (type == &PyMethodDescr_Type && above == lock)
        definition = VP_MEMBER(walk, PyMethodDescrObject, method, d_method);
    return vp_python_chars_are(walk, VP_MEMBER(walk, PyMethodDef, definition, ml_name), "__exit__");
}

static bool is_inside_with(vmprof_walk *walk, const PyThreadState *thread, const PyObject *lock) {
    const vp_frame *address;
    open_frame open;
    if (!vp_top_frame(walk, thread, &address))
        return false;
    for (int depth = 0; depth < MOST_FRAMES && open_at(walk, address, &open); depth++) {
        address = vp_frame_caller(&open.frame, thread);
        if (!open_code(walk, &open))
            continue;
        /* It has let go of the lock, inside the `with`. */
        if (depth < 4 && vp_python_text_is(walk, open.code.co_name, "wait") &&
            is_condition_on(walk, vp_read_value(walk, vp_frame_locals(open.address)), lock))
            return false;
        int count = Py_MIN(count_kept_values(walk, &open), MOST_VALUES);
        for (int i = 0; i < count; i++)
            if (is_exit_of(walk, value_at(walk, &open, i),
                           i + 1 < count ? value_at(walk, &open, i + 1) : NULL, lock))
                return true;
    }
    return false;
}

static const PyThreadState *search_threads(vmprof_walk *walk, const PyInterpreterState *interpreter,
                                           const PyObject *lock) {
    const PyThreadState *holder = NULL;
    const PyThreadState *next =
        vp_pointer_at(walk, (const void *)vp_first_thread_field(interpreter));
    PyThreadState thread;
    for (int count = 0; next; next = thread.next) {
        if (++count > MOST_THREADS || !vmprof_walk_read(walk, next, &thread, sizeof thread))
            return NULL;
        if (!is_inside_with(walk, &thread, lock))
            continue;
        if (holder)
            return NULL;
        holder = next;
    }
    return holder;
}

/* A holder may be running, so a search's result counts only if it is read again. */
static uintptr_t confirm(vmprof_walk *walk, const PyThreadState *holder, const PyObject *lock) {
    PyThreadState thread;
    return vmprof_walk_read(walk, holder, &thread, sizeof thread) &&
                   is_inside_with(walk, &thread, lock)
               ? thread.thread_id
               : 0;
}

/* The last holder is asked first. Searches get 2% of the time, and may save up for a burst. */
static uintptr_t find_holder(vmprof_walk *walk, const PyThreadState *thread, const PyObject *lock) {
    enum { THRIFT = 50, MOST_CHARGED_NS = 2000000, MOST_SAVED_NS = 500000000 };
    static const PyThreadState *last_holders[64]; /* by a hash of the lock */
    static int64_t paid_ns;
    const PyThreadState **last =
        &last_holders[vp_mix(0, (uintptr_t)lock) % Py_ARRAY_LENGTH(last_holders)];
    uintptr_t holder = confirm(walk, *last, lock);
    int64_t start = vp_python_now_ns();
    if (holder || start < paid_ns)
        return holder ? holder : walk->thread;
    *last = search_threads(walk, thread->interp, lock);
    paid_ns = Py_MAX(paid_ns, start - MOST_SAVED_NS) +
              THRIFT * Py_MIN(vp_python_now_ns() - start, MOST_CHARGED_NS);
    vmprof_walk_refresh(walk);
    return confirm(walk, *last, lock);
}

void vp_python_find_lock_holder(vmprof_walk *walk, const PyThreadState *thread) {
    const vp_frame *top;
    open_frame open;
    /* Idle threads wait there, for a lock that is a signal and has no holder. */
    if (!vp_top_frame(walk, thread, &top) || !open_at(walk, top, &open) ||
        !open_code(walk, &open) || vp_python_text_is(walk, open.code.co_name, "wait") ||
        vp_python_text_is(walk, open.code.co_name, "_wait_for_tstate_lock"))
        return;
    /* Stale values and the frames of other threads are safe to read only through copies. */
    if (walk->on_thread)
        vmprof_walk_refresh(walk);
    const PyObject *lock = find_lock(walk, &open);
    const PyTypeObject *type = vp_type_of(walk, lock);
    if (vp_python_type_is(walk, type, "_thread.RLock"))
        walk->holder = (uintptr_t)VP_MEMBER(walk, vp_reentrant_lock, lock, owner);
    else if (vp_python_type_is(walk, type, "_thread.lock"))
        walk->holder = find_holder(walk, thread, lock);
}
