/* CPython as a client of vmprof.h. */
#pragma once

#include "versions.h"

/* ---- Safe in a signal handler ---- */

/* Copies the state of the walk's thread. `found` is its address, or NULL if it is in no Python
 * code; the result is false if that cannot be told. */
bool vp_python_thread(vmprof_walk *walk, PyThreadState *thread, const PyThreadState **found);
/* As vp_python_thread(), by a search, which serves for a thread that sleeps. */
bool vp_python_sleeping_thread(vmprof_walk *walk, PyThreadState *thread,
                               const PyThreadState **found);
/* Set once the interpreter may free other threads' states under them: the thread that ends it. */
extern _Atomic uintptr_t vp_python_ending_thread;

/* What an event loop on the thread is doing; all zeros without one. */
typedef struct {
    const vp_frame *task_frame; /* the outermost of the running task */
    vmprof_code task_marker;
    const PyCodeObject *callback_code; /* that of the frame under every callback */
    bool is_under_way;                 /* the loop is not idle */
} vp_python_step;

/* After each frame is reported. */
static inline void vp_python_pass_frame(vmprof_walk *walk, vp_python_step *step,
                                        const vp_frame *address, const vp_frame *frame,
                                        uintptr_t anchor) {
    if (address == step->task_frame)
        vmprof_walk_frame(walk, step->task_marker, 0, anchor);
    step->is_under_way |= vp_frame_code(frame) == step->callback_code;
}

bool vp_python_walk(vmprof_walk *walk);
void vp_python_name_thread(vmprof_walk *walk, const PyThreadState *thread);
/* Reports the garbage collector's frame, if it is at work. */
void vp_python_walk_garbage(vmprof_walk *walk, const PyThreadState *address,
                            const PyThreadState *thread);
/* Reports the frames of a thread that has some. False if they are half built. */
bool vp_python_walk_frames(vmprof_walk *walk, const PyThreadState *state_address,
                           const PyThreadState *thread, vp_python_step *step);

/* The number of the code object at `address`, and a pointer through which its header can be read,
 * which may be `copy`. 0 if it is no code object. */
vmprof_code vp_python_code(vmprof_walk *walk, const PyCodeObject *address, PyCodeObject *copy,
                           const PyCodeObject **readable);
/* The number of a frame that is no code, such as "[task main]". `hash` stands for its name. */
vmprof_code vp_python_marker(vmprof_walk *walk, const char *name, uint64_t hash);
/* Copies a str as UTF-8, cut to fit. */
bool vp_python_text(vmprof_walk *walk, const PyObject *address, char *text, size_t capacity);

static inline bool vp_read_pointer(vmprof_walk *walk, const void *field, void *pointer) {
    return vmprof_walk_read(walk, field, pointer, sizeof(void *));
}

/* ---- For the collector ---- */

void vp_python_classify_wait(vmprof_walk *walk, const PyThreadState *thread);
void vp_python_find_lock_holder(vmprof_walk *walk, const PyThreadState *thread);
bool vp_python_survey(vmprof_walk *walk, bool anew);
void vp_python_forget_tasks(void);
/* Drops what was learnt of threads. Also in the child of a fork. */
void vp_python_forget_threads(void);

uint32_t vp_python_line(const vmprof_code_info *code, uint32_t position);
const char *vp_python_native_name(const void *function, const char *symbol);

/* ---- On the program's threads ---- */

/* Finds where the interpreter's own code and data lie. */
void vp_python_locate_interpreter(void);
/* Registers the VM. Needs the GIL. False, with an exception, on failure. */
bool vp_python_join(void);

/* Raises the exception that stands for a failure, and returns NULL; or else returns None. */
PyObject *vp_python_result(vmprof_result result);
PyObject *vp_python_resolve_address(PyObject *module, PyObject *number);
PyObject *vp_python_stack_now(PyObject *module, PyObject *skip);
bool vp_python_add_labels(PyObject *module);
