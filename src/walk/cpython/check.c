/* Runs in the signal handler. */
/* Proves that a layout fits the live interpreter, by safe reads alone. Only then may a walk trust
 * it. An interpreter that is not yet initialised can neither pass nor fail, so each walk asks again
 * until it does one or the other. */
#include "walk/cpython/objects.h"

static bool has_size(const vp_py *py, uintptr_t type, int32_t size) {
    return vp_py_type_of(py, type) == py->the->type_type &&
           vp_py_word(py, type, py->at->type.basic_size) == (uintptr_t)size;
}

/* A structure that has gained or lost a member has a different size. */
bool vp_py_types_fit(const vp_py *py) {
    const vp_py_layout *at = py->at;
    return vp_py_type_is(py, py->the->code_type, "code") &&
           has_size(py, py->the->code_type, at->basic_size.code) &&
           has_size(py, py->the->frame_type, at->basic_size.frame) &&
           has_size(py, py->the->function_type, at->basic_size.function) &&
           has_size(py, py->the->dict_type, at->basic_size.dict) &&
           has_size(py, py->the->context_type, at->basic_size.context);
}

static bool is_null_or(const vp_py *py, uintptr_t object, uintptr_t type) {
    return !object || vp_py_type_of(py, object) == type;
}

/* The chain of exception states begins in the first half of a thread's state and ends in the
 * second, so it proves both. */
static bool thread_fits(const vp_py *py, const vp_py_thread *thread) {
    const vp_py_layout *at = py->at;
    uintptr_t root = thread->address + (uintptr_t)at->thread.root_exception;
    uintptr_t state = vp_py_word(py, thread->address, at->thread.exception);
    vp_cycle_guard guard = {0};
    while (state != root && !vp_is_endless(&guard, state) && state)
        state = vp_py_word(py, state, at->exception.previous);
    return state == root && thread->id &&
           is_null_or(py, vp_py_word(py, thread->address, at->thread.dict), py->the->dict_type) &&
           is_null_or(py, vp_py_word(py, thread->address, at->thread.context),
                      py->the->context_type);
}

static bool gil_fits(const vp_py *py, const vp_py_thread *thread) {
    uintptr_t gil = vp_py_gil(py, thread);
    int32_t locked = vp_py_int(py, gil, py->at->gil.locked); /* -1 until it is first needed */
    return locked >= -1 && locked <= 1 &&
           (py->minor < 12 || gil == thread->interpreter + (uintptr_t)py->at->interpreter.own_gil);
}

/* Finding `sys` proves the layout of dicts and strings, and the hash function. */
static bool interpreter_fits(const vp_py *py, uintptr_t interpreter) {
    /* A thread that is running may be changing as it is read, so several get their chance. */
    enum { THREADS_TRIED = 16 };
    if (!vp_py_read(py, py->the->hash_secret, py->python->hash_key, sizeof py->python->hash_key) ||
        !vp_py_item(py, vp_py_word(py, interpreter, py->at->interpreter.modules), "sys"))
        return false;
    vp_py_thread_list list = {0};
    for (int i = 0; i < THREADS_TRIED && vp_py_next_thread(py, interpreter, &list); i++)
        if (thread_fits(py, &list.thread) && gil_fits(py, &list.thread))
            return true;
    return false;
}

/* A program that embeds Python may for a while have no thread in it. */
static bool should_fit(const vp_py *py, uintptr_t interpreter) {
    return vp_py_int(py, py->the->runtime, py->at->runtime.initialized) &&
           !(interpreter && !vp_py_word(py, interpreter, py->at->interpreter.threads) &&
             vp_py_item(py, vp_py_word(py, interpreter, py->at->interpreter.modules), "sys"));
}

bool vp_py_check(vp_py *py) {
    /* One failure may come of a list that was changing, but not several in a row. */
    enum { FAILURES_ALLOWED = 2 };
    vp_cpython *python = py->python;
    if (atomic_load_explicit(&python->is_checked, memory_order_acquire))
        return true;
    if (atomic_load(&python->base.problem))
        return false;
    uintptr_t interpreter = vp_py_word(py, py->the->runtime, py->at->runtime.main);
    if (interpreter && interpreter_fits(py, interpreter)) {
        atomic_store(&python->is_checked, true);
        return true;
    }
    if (should_fit(py, interpreter) &&
        atomic_fetch_add(&python->failed_checks, 1) >= FAILURES_ALLOWED)
        atomic_store(&python->base.problem, python->mismatch);
    return false;
}

bool vp_cpython_is_loaded(const vp_cpython *python) {
    if (python->is_resident)
        return true;
    /* Something else may have been mapped in its place. */
    uintptr_t field = python->variables.code_type + (uintptr_t)python->layout.object.type;
    return vp_memory_probe(python->variables.runtime) && vp_memory_probe(field) &&
           *(const uintptr_t *)field == python->variables.type_type;
}
