/* Runs in the signal handler. */
/* Finds a thread's state, in lists that other threads change meanwhile. */
#include "walk/cpython/objects.h"

bool vp_py_read_thread(const vp_py *py, uintptr_t address, vp_py_thread *thread) {
    const vp_py_layout *at = py->at;
    *thread = (vp_py_thread){address, vp_py_live_word(py, address, at->thread.interpreter),
                             vp_py_as_long(py, vp_py_live_word(py, address, at->thread.id))};
    if (!at->thread.frame) {
        uintptr_t record = vp_py_live_word(py, address, at->thread.record);
        return thread->interpreter && vp_py_read(py, record + (uintptr_t)at->record.frame,
                                                 &thread->top, sizeof thread->top);
    }
    thread->top = vp_py_live_word(py, address, at->thread.frame);
    if (at->thread.base_frame && thread->top == vp_py_live_word(py, address, at->thread.base_frame))
        thread->top = 0;
    return thread->interpreter;
}

bool vp_py_next_thread(const vp_py *py, uintptr_t interpreter, vp_py_thread_list *list) {
    enum { MAX_THREADS = 1 << 16 }; /* twice the kernel's default limit on ids */
    uintptr_t link = list->thread.address ? list->thread.address + (uintptr_t)py->at->thread.next
                                          : interpreter + (uintptr_t)py->at->interpreter.threads;
    uintptr_t address;
    list->is_broken = !vp_py_read(py, link, &address, sizeof address);
    if (list->is_broken || !address)
        return false;
    list->is_broken = vp_is_endless(&list->guard, address) || list->guard.steps > MAX_THREADS ||
                      !vp_py_read_thread(py, address, &list->thread) ||
                      list->thread.interpreter != interpreter;
    return !list->is_broken;
}

uintptr_t vp_py_gil(const vp_py *py, const vp_py_thread *thread) {
    return py->minor >= 12 ? vp_py_live_word(py, thread->interpreter, py->at->interpreter.gil)
                           : py->the->runtime + (uintptr_t)py->at->runtime.gil;
}

/* The kernel's id for a pthread_t, which is the address of a structure that holds it. musl's are
 * linked in a ring, which tells them from glibc's. */
static uint64_t tid_in_descriptor(const vp_py *py, uintptr_t descriptor) {
#ifdef __aarch64__
    enum { GLIBC_TID = 0xd0, MUSL_PREVIOUS = 0x08, MUSL_NEXT = 0x10, MUSL_TID = 0x20 };
#else
    enum { GLIBC_TID = 0x2d0, MUSL_PREVIOUS = 0x10, MUSL_NEXT = 0x18, MUSL_TID = 0x30 };
#endif
    bool is_musl =
        vp_py_word(py, descriptor, 0) == descriptor &&
        vp_py_word(py, vp_py_word(py, descriptor, MUSL_PREVIOUS), MUSL_NEXT) == descriptor;
    return (uint32_t)vp_py_int(py, descriptor, is_musl ? MUSL_TID : GLIBC_TID);
}

/* Python knows it from 3.11, but the first releases of that leave it stale after a fork. */
static uint64_t tid_of(const vp_py *py, const vp_py_thread *thread) {
    uint64_t tid = py->minor <= 11 ? tid_in_descriptor(py, thread->id) : 0;
    return tid || py->minor < 11
               ? tid
               : vp_py_as_long(py, vp_py_word(py, thread->address, py->at->thread.native_id));
}

static atomic_uintptr_t *hint_for(const vp_py *py, uint64_t id) {
    return &py->python->thread_hints[vp_hash(id) % VP_PY_THREAD_HINTS];
}

void vp_py_forget_threads(vp_cpython *python) {
    /* A store would make the page resident. */
    for (size_t i = 0; i < VP_PY_THREAD_HINTS; i++)
        if (atomic_load_explicit(&python->thread_hints[i], memory_order_relaxed))
            atomic_store(&python->thread_hints[i], 0);
}

/* A state is made before its thread, and under its creator's ids, so only one with frames counts.
 * Each state that is passed leaves a hint, so that one search serves for all threads. */
static bool is_wanted(const vp_py *py, const vp_py_thread *thread, bool by_tid) {
    vmprof_walk *walk = &py->walk->given;
    uint64_t id = by_tid ? tid_of(py, thread) : thread->id;
    if (thread->top)
        atomic_store_explicit(hint_for(py, id), thread->address, memory_order_relaxed);
    if (!id || id != (by_tid ? py->walk->tid : walk->thread))
        return false;
    walk->thread = thread->id;
    return thread->top;
}

bool vp_py_search_thread(const vp_py *py, vp_py_thread *thread) {
    /* Each interpreter takes megabytes, and with this the lists together stay bounded. */
    enum { MAX_STATES = 1 << 17 };
    const vp_py_layout *at = py->at;
    bool by_tid = !py->walk->given.thread;
    uintptr_t interpreter = vp_py_runtime_word(py, at->runtime.interpreters);
    uintptr_t hint = atomic_load_explicit(
        hint_for(py, by_tid ? py->walk->tid : py->walk->given.thread), memory_order_relaxed);
    if (hint && interpreter == vp_py_runtime_word(py, at->runtime.main) &&
        vp_py_read_thread(py, hint, thread) && thread->interpreter == interpreter &&
        is_wanted(py, thread, by_tid))
        return true;
    *thread = (vp_py_thread){0};
    /* The newest interpreter comes first, and a thread that is in several is running that one. */
    for (uint32_t passed = 0; interpreter; passed++) {
        vp_py_thread_list list = {0};
        while (vp_py_next_thread(py, interpreter, &list))
            if (is_wanted(py, &list.thread, by_tid)) {
                *thread = list.thread;
                return true;
            }
        passed += list.guard.steps;
        if (list.is_broken || passed > MAX_STATES ||
            !vp_py_read(py, interpreter + (uintptr_t)at->interpreter.next, &interpreter,
                        sizeof interpreter))
            return false;
    }
    return true;
}

/* Before 3.12, a thread's own state stays that of the first interpreter that it entered. The state
 * that holds the GIL is the thread's too if it has a record on the thread's C stack. Before 3.10
 * there are no records, and its id has to do. */
static void prefer_subinterpreter(const vp_py *py, const vp_py *safely, vp_py_thread *thread) {
    const vp_py_layout *at = py->at;
    vmprof_walk *walk = &py->walk->given;
    vp_py_thread holder;
    if (py->minor >= 12 ||
        vp_py_runtime_word(py, at->runtime.interpreters) ==
            vp_py_runtime_word(py, at->runtime.main) ||
        !vp_py_read_thread(safely, vp_py_runtime_word(py, at->runtime.running_thread), &holder))
        return;
    uintptr_t record = vp_py_word(py, holder.address, at->thread.record);
    uintptr_t low = walk->on_thread ? walk->stack_low : vmprof_walk_native_state(walk)->low;
    uintptr_t high = walk->on_thread ? walk->stack_high : vmprof_walk_native_state(walk)->high;
    if (at->thread.record ? record >= low && record < high
                          : holder.id == walk->thread && holder.top)
        *thread = holder;
}

/* An interpreter that is ending frees the states and frames of all threads but one. */
static bool may_be_freed(const vp_py *py, uintptr_t state) {
    uintptr_t ending = atomic_load(&py->python->ending_thread);
    if (ending)
        return ending != py->walk->given.thread;
    uintptr_t finalizing = vp_py_runtime_word(py, py->at->runtime.finalizing);
    return finalizing && (py->in_place || finalizing != state);
}

/* A host may go on after its interpreter has gone, and the runtime then still names the state. */
bool vp_py_is_shutting_down(const vp_py *py) {
    const vp_py_layout *at = py->at;
    vp_py_thread ending = {vp_py_runtime_word(py, at->runtime.finalizing)};
    if (!ending.address || !vp_py_runtime_word(py, at->runtime.interpreters))
        return false;
    ending.id = vp_py_as_long(py, vp_py_word(py, ending.address, at->thread.id));
    return py->walk->given.thread ? ending.id == py->walk->given.thread
                                  : tid_of(py, &ending) == py->walk->tid;
}

bool vp_py_find_thread(const vp_py *py, vp_py_thread *thread) {
    vp_py safely = *py;
    safely.in_place = false;
    uintptr_t state = py->in_place && py->python->own_state
                          ? py->python->own_state(&py->walk->given)
                          : VP_PY_OUT_OF_REACH;
    *thread = (vp_py_thread){0};
    if (state == VP_PY_OUT_OF_REACH) {
        if (!vp_py_search_thread(&safely, thread))
            return false;
        state = thread->address;
    }
    if (!state || !vp_py_is_interrupted(py))
        return true;
    if (may_be_freed(py, state) || (!thread->address && !vp_py_read_thread(py, state, thread)))
        return false;
    prefer_subinterpreter(py, &safely, thread);
    return true;
}
