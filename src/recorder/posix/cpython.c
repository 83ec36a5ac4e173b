/* How the signal handler finds the state of the thread that it runs on. */
#include "recorder/cpython.h"

#include "platform/threads.h"

static uintptr_t (*this_threads_state)(void);
static uintptr_t distance; /* from a thread's pthread_t to the variable that holds its state */

/* Until 3.14, this reads a thread key, which is safe in a signal handler. */
static uintptr_t ask_interpreter(vmprof_walk *walk) {
    (void)walk;
    return this_threads_state();
}

/* From 3.15, it reads a thread-local variable. A shared library reaches those through a call that
 * may allocate, so the handler goes straight to the variable. */
static uintptr_t read_variable(vmprof_walk *walk) {
    return *(const uintptr_t *)(walk->thread + distance);
}

/* The variable is not exported, and may hold nothing yet. It is the word that the interpreter
 * reports a change to. */
static bool find_variable(volatile uintptr_t *words, size_t count) {
    for (size_t i = 0; words && i < count && !distance; i++) {
        uintptr_t value = words[i];
        words[i] = (uintptr_t)&distance;
        if (this_threads_state() == (uintptr_t)&distance)
            distance = (uintptr_t)&words[i] - vp_thread_handle();
        words[i] = value;
    }
    return distance;
}

void vp_find_own_state(vp_cpython *python, const vp_own_image *module) {
    this_threads_state =
        (uintptr_t (*)(void))vp_cpython_function(python, "PyGILState_GetThisThreadState");
    if (this_threads_state && python->build.minor < 15)
        python->own_state = ask_interpreter;
    else if (this_threads_state && module->is_resident &&
             find_variable(module->variables, module->variables_size / sizeof(uintptr_t)))
        python->own_state = read_variable;
}
