/* Runs in the signal handler. */
/* Finds the state of a thread that sleeps, in lists that other threads change meanwhile. */
#include "adapter.h"

enum { KNOWN_THREADS = 1 << 13, LONGEST_LIST = 1 << 16 };

/* Where a state was last seen, by a hash of its thread. */
static const PyThreadState *known[KNOWN_THREADS];

static const PyThreadState **known_place(uintptr_t thread) {
    return &known[(thread * 0x9e3779b97f4a7c15ULL >> 40) % KNOWN_THREADS];
}

/* A state is made before its thread, and under the creator's id, so only one with frames counts. */
static bool is_in_python(vmprof_walk *walk, const PyThreadState *state) {
    const vp_frame *top;
    return vp_top_frame(walk, state, &top) && top;
}

static bool is_this_thread(vmprof_walk *walk, const PyThreadState *state) {
    return state->thread_id == walk->thread && is_in_python(walk, state);
}

static bool search_interpreter(vmprof_walk *walk, const PyInterpreterState *interpreter,
                               PyThreadState *thread, const PyThreadState **found) {
    const PyThreadState *address;
    if (!vp_read_pointer(walk, vp_first_thread_field(interpreter), (void *)&address))
        return false;
    for (int count = 0; address && !*found; address = thread->next) {
        if (++count > LONGEST_LIST || !vmprof_walk_read(walk, address, thread, sizeof *thread) ||
            thread->interp != interpreter)
            return false;
        *known_place(thread->thread_id) = address;
        *found = is_this_thread(walk, thread) ? address : NULL;
    }
    return true;
}

bool vp_python_sleeping_thread(vmprof_walk *walk, PyThreadState *thread,
                               const PyThreadState **found) {
    const PyInterpreterState *interpreter = PyInterpreterState_Head();
    const PyThreadState *last_seen = *known_place(walk->thread);
    bool is_same = last_seen && interpreter && interpreter == PyInterpreterState_Main() &&
                   vmprof_walk_read(walk, last_seen, thread, sizeof *thread) &&
                   thread->interp == interpreter && is_this_thread(walk, thread);
    *found = is_same ? last_seen : NULL;
    /* The newest comes first, and a thread that is in several is running that one. */
    for (int count = 0; interpreter && !*found && count < LONGEST_LIST; count++)
        if (!search_interpreter(walk, interpreter, thread, found) ||
            !vp_read_pointer(walk, &interpreter->next, (void *)&interpreter))
            return false;
    return true;
}

void vp_python_forget_threads(void) {
    for (size_t i = 0; i < KNOWN_THREADS; i++)
        if (known[i])
            known[i] = NULL;
}

void vp_python_classify_wait(vmprof_walk *walk, const PyThreadState *thread) {
    const struct _gil_runtime_state *gil = vp_gil_of(walk, thread);
    if (!gil || walk->wait_address - (uintptr_t)gil >= sizeof *gil)
        return;
    walk->wait = VMPROF_WAIT_GIL;
    const PyThreadState *holder;
    unsigned long holder_thread;
    if (vp_read_pointer(walk, &gil->last_holder, (void *)&holder) &&
        vmprof_walk_read(walk, &holder->thread_id, &holder_thread, sizeof holder_thread))
        walk->holder = holder_thread;
}
