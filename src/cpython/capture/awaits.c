/* One suspended task: what it awaits, and who awaits it. Whatever is read here may be torn. */
#include "asyncio.h"

/* The generator behind what `async for`, anext() or __await__() gave; NULL for a future. */
static const PyObject *unwrap(vmprof_walk *walk, const PyObject *awaited) {
    static const char *const wrappers[] = {"async_generator_asend", "async_generator_athrow",
                                           "coroutine_wrapper", "anext_awaitable"};
    for (int depth = 0; awaited && depth < 4; depth++) {
        const PyTypeObject *type = vp_type_of(walk, awaited);
        if (vp_is_generator_type(type))
            return awaited;
        bool wraps = false;
        for (size_t i = 0; i < Py_ARRAY_LENGTH(wrappers) && !wraps; i++)
            wraps = vp_python_type_is(walk, type, wrappers[i]);
        awaited = wraps ? vp_pointer_at(walk, awaited + 1) : NULL;
    }
    return NULL;
}

size_t vp_read_awaits(vmprof_walk *walk, const vp_task_fields *task,
                      vp_await chain[VP_LONGEST_AWAIT_CHAIN], vp_new_codes *new_codes) {
    if (!vp_is_generator_type(vp_type_of(walk, task->coroutine)))
        return 0;
    size_t count = 1;
    for (const PyObject *generator = task->coroutine;
         generator && count < VP_LONGEST_AWAIT_CHAIN;) {
        const vp_frame *address = vp_generator_frame(walk, generator);
        vp_frame frame;
        if (!vmprof_walk_read(walk, address, &frame, VP_FRAME_HEADER) ||
            !vp_generator_rests(walk, generator, &frame))
            return 0;
        if (!vmprof_walk_find_code(walk, vp_frame_code(&frame))) {
            if (new_codes->count == Py_ARRAY_LENGTH(new_codes->objects))
                return 0;
            new_codes->objects[new_codes->count++] = vp_frame_code(&frame);
        }
        PyCodeObject copy;
        const PyCodeObject *code;
        ptrdiff_t position;
        vmprof_code number = vp_python_code(walk, vp_frame_code(&frame), &copy, &code);
        if (!number || !vp_frame_position(walk, NULL, &frame, code, &position))
            return 0;
        chain[count++] = (vp_await){number, position < 0 ? 0 : (uint32_t)position};
        generator = unwrap(walk, vp_generator_awaits(walk, generator, address, &frame, code));
    }
    chain[0] = (vp_await){vp_task_marker(walk, task), 0};
    return chain[0].code ? count : 0;
}

static bool is_plain_future(vmprof_walk *walk, const PyObject *object) {
    const vp_asyncio *asyncio = vp_asyncio_known();
    return vp_python_is_instance(walk, object, asyncio->future_type) &&
           !vp_python_is_instance(walk, object, asyncio->task_type);
}

static bool is_function(vmprof_walk *walk, const PyObject *function, const char *name) {
    return vp_type_of(walk, function) == &PyFunction_Type &&
           vp_python_text_is(walk, VP_MEMBER(walk, PyFunctionObject, function, func_name), name);
}

/* The future that a callback of TaskGroup, wait_for(), gather(), wait() or shield() completes. */
static const PyObject *future_behind(vmprof_walk *walk, const PyObject *callback) {
    const PyTypeObject *type = vp_type_of(walk, callback);
    if (type == &PyMethod_Type)
        return is_function(walk, VP_MEMBER(walk, PyMethodObject, callback, im_func),
                           "_on_task_done")
                   ? vp_python_attribute(walk, VP_MEMBER(walk, PyMethodObject, callback, im_self),
                                         "_on_completed_fut")
                   : NULL;
    if (type != &PyFunction_Type) {
        const void *const *parts = (const void *const *)(callback + 1); /* function, arguments */
        return vp_python_type_is(walk, type, "functools.partial") &&
                       is_function(walk, vp_pointer_at(walk, (const void *)parts),
                                   "_release_waiter")
                   ? vp_python_element(walk, vp_pointer_at(walk, (const void *)(parts + 1)), 0)
                   : NULL;
    }
    if (!is_function(walk, callback, "_done_callback") &&
        !is_function(walk, callback, "_on_completion") &&
        !is_function(walk, callback, "_inner_done_callback"))
        return NULL;
    const PyObject *cells = VP_MEMBER(walk, PyFunctionObject, callback, func_closure);
    for (Py_ssize_t i = 0; i < 16; i++) {
        const PyObject *cell = vp_python_element(walk, cells, i);
        const PyObject *value = VP_MEMBER(walk, PyCellObject, cell, ob_ref);
        if (is_plain_future(walk, value))
            return value;
    }
    return NULL;
}

static const PyObject *callback_at(vmprof_walk *walk, const vp_future_head *future, int index) {
    return index ? vp_python_element(walk, vp_python_element(walk, future->callbacks, index - 1), 0)
                 : future->callback;
}

/* A task that waits for a future has left it a method of its own, to be woken by. */
const PyObject *vp_find_awaiter(vmprof_walk *walk, const PyObject *task, const PyObject **via) {
    enum { MOST_CALLBACKS = 4, MOST_FUTURES = 8 };
    const PyObject *next = task;
    for (int depth = 0; next && depth < MOST_FUTURES; depth++) {
        vp_future_head future;
        if (!vmprof_walk_read(walk, next, &future, sizeof future))
            return NULL;
        *via = next;
        next = NULL;
        for (int i = 0; i < MOST_CALLBACKS; i++) {
            const PyObject *callback = callback_at(walk, &future, i);
            if (vp_type_of(walk, callback) == &PyCFunction_Type) {
                const PyObject *owner = VP_MEMBER(walk, PyCFunctionObject, callback, m_self);
                if (vp_python_is_instance(walk, owner, vp_asyncio_known()->task_type))
                    return owner;
            } else if (callback && !next) {
                next = future_behind(walk, callback);
                next = is_plain_future(walk, next) ? next : NULL;
            }
        }
    }
    return NULL;
}
