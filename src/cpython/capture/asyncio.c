/* Runs in the signal handler. */
/* Which loop, step and task a thread is running. */
#include "asyncio.h"

#include <stdatomic.h>

_Atomic uintptr_t vp_loop_threads[VP_MOST_LOOPS];

enum { UNKNOWN, LEARNING, KNOWN };
static atomic_int phase;
static vp_asyncio asyncio;

const vp_asyncio *vp_asyncio_known(void) {
    return atomic_load(&phase) == KNOWN ? &asyncio : NULL;
}

void vp_asyncio_forget(void) {
    atomic_store(&phase, UNKNOWN);
    for (size_t i = 0; i < VP_MOST_LOOPS; i++)
        atomic_store(&vp_loop_threads[i], 0);
}

static void learn(vmprof_walk *walk, const PyThreadState *thread) {
    int unknown = UNKNOWN;
    if (!atomic_compare_exchange_strong(&phase, &unknown, LEARNING))
        return;
    const PyTypeObject *task = (const void *)vp_python_global(walk, thread, "_asyncio", "Task");
    const PyObject *handle = vp_python_global(walk, thread, "asyncio.events", "Handle");
    const PyObject *run =
        vp_python_item(walk, VP_MEMBER(walk, PyTypeObject, handle, tp_dict), "_run");
    asyncio = (vp_asyncio){
        .future_type = VP_MEMBER(walk, PyTypeObject, task, tp_base),
        .task_type = task,
        .task_fields = (size_t)VP_MEMBER(walk, PyTypeObject, task, tp_basicsize) - VP_TASK_TAIL,
        .callback_code = VP_MEMBER(walk, PyFunctionObject, run, func_code)};
    bool whole = vp_python_type_is(walk, task, "_asyncio.Task");
#if !VP_THREADS_KNOW_TASKS
    asyncio.current_tasks = vp_python_global(walk, thread, "_asyncio", "_current_tasks");
    asyncio.all_tasks =
        vp_python_attribute(walk, vp_python_global(walk, thread, "_asyncio", VP_ALL_TASKS), "data");
    whole = whole && asyncio.current_tasks && asyncio.all_tasks;
#endif
    atomic_store(&phase, whole ? KNOWN : UNKNOWN);
}

const PyObject *vp_running_loop(vmprof_walk *walk, const PyThreadState *address,
                                const PyThreadState *thread) {
    /* Each step of a loop enters a context, and most other programs never do. */
    if (thread->context_ver < 3 || thread->interp != PyInterpreterState_Main())
        return NULL;
#if VP_THREADS_KNOW_LOOPS
    const PyObject *loop = VP_MEMBER(walk, _PyThreadStateImpl, address, asyncio_running_loop);
#else
    (void)address;
    const PyObject *loop = vp_python_item(walk, thread->dict, "__asyncio_running_event_loop__");
    if (VP_LOOP_HAS_HOLDER && loop)
        loop = vp_pointer_at(walk, loop + 1);
#endif
    return loop == Py_None ? NULL : loop;
}

static void note_loop_thread(uintptr_t thread) {
    for (size_t i = 0; i < VP_MOST_LOOPS; i++)
        if (atomic_load_explicit(&vp_loop_threads[i], memory_order_relaxed) == thread)
            return;
    for (size_t i = 0; i < VP_MOST_LOOPS; i++) {
        uintptr_t none = 0;
        if (atomic_compare_exchange_strong(&vp_loop_threads[i], &none, thread))
            return;
    }
}

bool vp_read_task(vmprof_walk *walk, const PyObject *task, vp_task_fields *fields) {
    return vp_python_is_instance(walk, task, asyncio.task_type) &&
           vmprof_walk_read(walk, (const char *)task + asyncio.task_fields, fields, sizeof *fields);
}

/* Names such as "worker-7" or "job 5f3a9c" would make each task a stack of its own. */
static void blank_numbers(char *name) {
    char *written = name;
    for (const char *word = name; *word;) {
        size_t length = 0, hexadecimal = 0, digits = 0, stem = 0;
        for (; Py_ISALNUM(word[length]); length++) {
            hexadecimal += Py_ISXDIGIT(word[length]) != 0;
            digits += Py_ISDIGIT(word[length]) != 0;
            stem = Py_ISDIGIT(word[length]) ? stem : length + 1;
        }
        if (!length)
            length = stem = 1;
        else if (hexadecimal == length && (digits || (written > name + 1 && written[-2] == '*')))
            stem = 0;
        else if (stem < 3) /* such as "s3" */
            stem = length;
        memmove(written, word, stem);
        written += stem;
        if (stem < length)
            *written++ = '*';
        word += length;
    }
    *written = 0;
}

static bool read_task_name(vmprof_walk *walk, const vp_task_fields *task, char *name, size_t size) {
    if (vp_type_of(walk, task->name) == &PyUnicode_Type &&
        vp_python_text(walk, task->name, name, size)) {
        blank_numbers(name);
        if (strcmp(name, "Task-*") != 0)
            return true;
    }
    return vp_python_text(walk, VP_MEMBER(walk, PyGenObject, task->coroutine, gi_qualname), name,
                          size);
}

vmprof_code vp_task_marker(vmprof_walk *walk, const vp_task_fields *task) {
    char name[128] = "[task ";
    size_t length = strlen(name);
    if (!read_task_name(walk, task, name + length, sizeof name - length - 1))
        return 0;
    uint64_t hash = 0;
    for (length = 0; name[length]; length++)
        hash = vp_mix(hash, (uint8_t)name[length]);
    name[length] = ']';
    name[length + 1] = 0;
    return vp_python_marker(walk, name, hash);
}

static const PyObject *current_task(vmprof_walk *walk, const PyThreadState *address,
                                    const PyObject *loop) {
    (void)address, (void)loop;
#if VP_THREADS_KNOW_TASKS
    return VP_MEMBER(walk, _PyThreadStateImpl, address, asyncio_running_task);
#else
    uintptr_t hash = (uintptr_t)loop >> 4 | (uintptr_t)loop << (8 * sizeof hash - 4);
    return vp_python_item_by_hash(walk, asyncio.current_tasks, (Py_hash_t)hash);
#endif
}

bool vp_find_step(vmprof_walk *walk, const PyThreadState *address, const PyThreadState *thread,
                  vp_python_step *step) {
    const PyObject *loop = vp_running_loop(walk, address, thread);
    if (loop && !vp_asyncio_known())
        learn(walk, thread);
    if (!loop || !vp_asyncio_known())
        return false;
    note_loop_thread(walk->thread);
    step->callback_code = asyncio.callback_code;
    vp_task_fields task;
    if (!vp_read_task(walk, current_task(walk, address, loop), &task))
        return true;
    step->is_under_way = true;
    if (vp_is_generator_type(vp_type_of(walk, task.coroutine))) {
        step->task_marker = vp_task_marker(walk, &task);
        step->task_frame = step->task_marker ? vp_generator_frame(walk, task.coroutine) : NULL;
    }
    return true;
}
