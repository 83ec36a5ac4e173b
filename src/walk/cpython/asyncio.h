/* asyncio's loops and tasks, whichever loop implements them. */
#pragma once

#include "walk/cpython/objects.h"

/* ---- Safe in a signal handler ---- */

/* Fills in the walker's `asyncio`, once. False until it has been imported. `expected` says that a
 * loop seems to be running. */
bool vp_py_learn_asyncio(const vp_py *py, bool expected);
void vp_py_forget_asyncio(vp_cpython *python);
/* 0 unless the thread runs a loop. If it does, it is added to the walker's `loop_threads`. */
uintptr_t vp_py_running_loop(const vp_py *py, const vp_py_thread *thread);
/* Called before a walk of the thread's frames. False if it runs no loop. */
bool vp_py_find_step(const vp_py *py, const vp_py_thread *thread, vp_py_step *step);

/* What follows the header of a future, and so of a task. */
typedef struct {
    uintptr_t loop, callback, callback_context, callbacks;
} vp_py_future;

/* What a task adds to that, in every version. */
typedef struct {
    uintptr_t waiter, coroutine, name, context;
} vp_py_task;

static inline bool vp_py_read_future(const vp_py *py, uintptr_t address, vp_py_future *future) {
    return vp_py_read(py, address + (uintptr_t)py->at->object.size, future, sizeof *future);
}

bool vp_py_read_task(const vp_py *py, uintptr_t address, vp_py_task *task);
/* The frame that stands for the task in stacks. */
vmprof_code vp_py_task_marker(const vp_py *py, const vp_py_task *task);
/* The frame of a generator or coroutine; 0 for any other object. */
uintptr_t vp_py_generator_frame(const vp_py *py, uintptr_t object);

/* ---- For the collector ---- */

/* Real chains are a few dozen long. The innermost of a longer one are left out. */
enum { VP_PY_MAX_AWAITS = 128 };

typedef struct {
    vmprof_code code;
    uint32_t position;
} vp_py_await;

/* The task's marker and then its frames, inwards. Gives their count, or 0 unless it is suspended.
 */
size_t vp_py_read_awaits(vp_py *py, const vp_py_task *task, vp_py_await chain[VP_PY_MAX_AWAITS]);
/* The task that waits for this one, by waiting for `via`; or 0. */
uintptr_t vp_py_find_awaiter(const vp_py *py, uintptr_t task, uintptr_t *via);

/* Calls `found` for each task that may belong to the loop of one of these thread states, perhaps
 * more than once. */
void vp_py_list_tasks(const vp_py *py, const uintptr_t *states, size_t count,
                      void (*found)(const vp_py *py, uintptr_t task));
