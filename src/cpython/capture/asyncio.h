/* asyncio's loops and tasks, whichever loop implements them. */
#pragma once

#include "objects.h"

/* ---- Safe in a signal handler ---- */

typedef struct {
    const PyTypeObject *future_type, *task_type;
    size_t task_fields; /* the offset of a task's vp_task_fields */
    const PyObject *current_tasks, *all_tasks;
    const PyCodeObject *callback_code; /* of Handle._run */
} vp_asyncio;

/* NULL until a loop has been seen running. */
const vp_asyncio *vp_asyncio_known(void);
void vp_asyncio_forget(void);
/* NULL unless the thread runs a loop. */
const PyObject *vp_running_loop(vmprof_walk *walk, const PyThreadState *address,
                                const PyThreadState *thread);

/* The threads that walks have found running a loop, and zeros. */
enum { VP_MOST_LOOPS = 64 };
extern _Atomic uintptr_t vp_loop_threads[VP_MOST_LOOPS];

/* Before a walk of the thread's frames. False if it runs no loop. */
bool vp_find_step(vmprof_walk *walk, const PyThreadState *address, const PyThreadState *thread,
                  vp_python_step *step);

bool vp_read_task(vmprof_walk *walk, const PyObject *task, vp_task_fields *fields);
/* The frame that stands for the task in stacks. */
vmprof_code vp_task_marker(vmprof_walk *walk, const vp_task_fields *task);

/* ---- For the collector ---- */

enum { VP_LONGEST_AWAIT_CHAIN = 128 };

typedef struct {
    vmprof_code code;
    uint32_t position;
} vp_await;

/* Code objects that were described from memory that is not yet known to have been theirs. */
typedef struct {
    size_t count;
    const void *objects[128];
} vp_new_codes;

/* The task's marker and then its frames, inwards. Gives their count, or 0 unless it is suspended.
 */
size_t vp_read_awaits(vmprof_walk *walk, const vp_task_fields *task,
                      vp_await chain[VP_LONGEST_AWAIT_CHAIN], vp_new_codes *new_codes);
/* The task that waits for this one, by waiting for `via`; or NULL. */
const PyObject *vp_find_awaiter(vmprof_walk *walk, const PyObject *task, const PyObject **via);

/* Calls `found` for each task that may belong to a loop, perhaps more than once. */
void vp_list_tasks(vmprof_walk *walk, const PyThreadState *const *threads, size_t thread_count,
                   void (*found)(vmprof_walk *walk, const PyObject *task));
