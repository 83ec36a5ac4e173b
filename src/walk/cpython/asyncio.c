/* Runs in the signal handler. */
/* Which loop, step and task a thread is running. */
#include "walk/cpython/asyncio.h"

enum { UNKNOWN, LEARNING, KNOWN };

void vp_py_forget_asyncio(vp_cpython *python) {
    atomic_store(&python->asyncio_phase, UNKNOWN);
    atomic_store(&python->modules_without_asyncio, 0);
    for (size_t i = 0; i < VP_PY_MAX_LOOPS; i++)
        atomic_store(&python->loop_threads[i], 0);
}

/* How many bytes a task has from its vp_py_task on: two or three ints until 3.12, and from 3.14 the
 * node of a list and, without a GIL, a thread's id. */
static int32_t task_tail(const vp_py *py) {
    size_t words = py->minor >= 14   ? 2 + (size_t)py->python->build.free_threaded
                   : py->minor == 13 ? 0
                   : py->minor >= 11 ? 2
                                     : 1;
    return (int32_t)(sizeof(vp_py_task) + words * sizeof(uintptr_t));
}

/* What _asyncio publishes from 3.14, in a section of its own. */
typedef struct {
    uint64_t task_size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
    uint64_t interpreter_size, interpreter_tasks;
    uint64_t thread_size, loop, task, tasks;
} published_offsets;

static uintptr_t published_size(const vp_py *py, int32_t word) {
    return vp_py_runtime_word(py, word * (int32_t)sizeof(uint64_t));
}

/* No symbol leads to the section, and the table of sections is not loaded. But it follows the
 * module's other data, and is known by the sizes that it repeats. */
static bool find_published(const vp_py *py, uintptr_t at, uintptr_t task_size,
                           vp_py_asyncio *asyncio) {
    enum { MAX_DISTANCE = 16 * 1024 }; /* _asyncio has about 6 KiB of data */
    uintptr_t interpreter_size = published_size(py, py->at->published.interpreter_size);
    published_offsets found;
    for (uintptr_t end = at + MAX_DISTANCE; at < end && vp_py_read(py, at, &found, sizeof found);
         at += sizeof(uint64_t))
        if (found.task_size == task_size && found.interpreter_size == interpreter_size &&
            found.name == found.coroutine + sizeof(uintptr_t) && found.node < task_size &&
            found.coroutine < task_size && found.loop < found.thread_size &&
            found.task < found.thread_size && found.tasks < found.thread_size) {
            asyncio->task_fields = (int32_t)(found.coroutine - offsetof(vp_py_task, coroutine));
            asyncio->task_node = (int32_t)found.node;
            asyncio->loop = (int32_t)found.loop;
            asyncio->task = (int32_t)found.task;
            asyncio->tasks = (int32_t)found.tasks;
            return true;
        }
    return false;
}

static bool learn(const vp_py *py, uintptr_t interpreter, vp_py_asyncio *asyncio) {
    const vp_py_layout *at = py->at;
    uintptr_t task = vp_py_global(py, interpreter, "_asyncio", "Task");
    if (!vp_py_type_is(py, task, "_asyncio.Task"))
        return false;
    uintptr_t handle = vp_py_global(py, interpreter, "asyncio.events", "Handle");
    uintptr_t run = vp_py_item(py, vp_py_word(py, handle, at->type.dict), "_run");
    uintptr_t task_size = (uint16_t)vp_py_word(py, task, at->type.basic_size);
    int32_t fields = (int32_t)task_size - task_tail(py);
    *asyncio = (vp_py_asyncio){.future_type = vp_py_word(py, task, at->type.base),
                               .task_type = task,
                               .callback_code = vp_py_word(py, run, at->function.code),
                               .task_fields = fields,
                               .task_node = fields + (int32_t)sizeof(vp_py_task),
                               .loop = at->thread.loop,
                               .task = at->thread.task,
                               .tasks = at->thread.tasks};
    if (py->minor >= 14) {
        /* If the module is built in, the runtime's own section comes between. */
        if (!find_published(py, vp_py_word(py, task, at->type.getters), task_size, asyncio))
            find_published(py, py->the->runtime + published_size(py, at->published.runtime_size),
                           task_size, asyncio);
        return run;
    }
    const char *all_tasks = py->minor >= 12 ? "_scheduled_tasks" : "_all_tasks";
    asyncio->current_tasks = vp_py_global(py, interpreter, "_asyncio", "_current_tasks");
    asyncio->all_tasks =
        vp_py_attribute(py, vp_py_global(py, interpreter, "_asyncio", all_tasks), "data");
    return run && asyncio->current_tasks && asyncio->all_tasks;
}

bool vp_py_learn_asyncio(const vp_py *py, bool expected) {
    vp_cpython *python = py->python;
    int phase = atomic_load(&python->asyncio_phase);
    if (phase != UNKNOWN)
        return phase == KNOWN;
    uintptr_t interpreter = vp_py_runtime_word(py, py->at->runtime.main);
    uintptr_t modules = vp_py_word(py, interpreter, py->at->interpreter.modules);
    uintptr_t count = vp_py_word(py, modules, py->at->dict.used);
    if ((atomic_exchange(&python->modules_without_asyncio, count) == count && !expected) ||
        !atomic_compare_exchange_strong(&python->asyncio_phase, &phase, LEARNING))
        return false;
    bool is_whole = learn(py, interpreter, &python->asyncio);
    atomic_store(&python->asyncio_phase, is_whole ? KNOWN : UNKNOWN);
    return is_whole;
}

static uintptr_t loop_of(const vp_py *py, const vp_py_thread *thread, int32_t offset) {
    uintptr_t loop = offset
                         ? vp_py_word(py, thread->address, offset)
                         : vp_py_item(py, vp_py_live_word(py, thread->address, py->at->thread.dict),
                                      "__asyncio_running_event_loop__");
    /* Until 3.11, it is wrapped in an object that also knows the process's id. */
    if (py->minor < 12)
        loop = vp_py_slot(py, loop, 0);
    return loop == py->the->none ? 0 : loop;
}

static void note_loop_thread(vp_cpython *python, uintptr_t thread) {
    for (size_t i = 0; i < VP_PY_MAX_LOOPS; i++)
        if (atomic_load_explicit(&python->loop_threads[i], memory_order_relaxed) == thread)
            return;
    for (size_t i = 0; i < VP_PY_MAX_LOOPS; i++) {
        uintptr_t none = 0;
        if (atomic_compare_exchange_strong(&python->loop_threads[i], &none, thread))
            return;
    }
}

uintptr_t vp_py_running_loop(const vp_py *py, const vp_py_thread *thread) {
    /* Each step of a loop enters a context, which most other programs never do. A thread that only
     * has a context of its own has counted to two. */
    enum { FIRST_STEP = 3 };
    if (vp_py_live_word(py, thread->address, py->at->thread.context_version) < FIRST_STEP ||
        thread->interpreter != vp_py_runtime_word(py, py->at->runtime.main))
        return 0;
    bool is_known = vp_py_learn_asyncio(py, false) ||
                    (loop_of(py, thread, py->at->thread.loop) && vp_py_learn_asyncio(py, true));
    uintptr_t loop = is_known ? loop_of(py, thread, py->python->asyncio.loop) : 0;
    if (loop)
        note_loop_thread(py->python, thread->id);
    return loop;
}

bool vp_py_read_task(const vp_py *py, uintptr_t address, vp_py_task *task) {
    const vp_py_asyncio *asyncio = &py->python->asyncio;
    return vp_py_is_instance(py, address, asyncio->task_type) &&
           vp_py_read(py, address + (uintptr_t)asyncio->task_fields, task, sizeof *task);
}

/* The C library's tests depend on the locale, and are not for a signal handler. */
static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_digit_or_letter_up_to(char letter, char last) {
    return is_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= last);
}

/* Names such as "worker-7" or "job 5f3a9c" would make each task a stack of its own. */
static void blank_numbers(char *name) {
    char *written = name;
    for (const char *word = name; *word;) {
        size_t length = 0, hexadecimal = 0, digits = 0, stem = 0;
        for (; is_digit_or_letter_up_to(word[length], 'z'); length++) {
            hexadecimal += is_digit_or_letter_up_to(word[length], 'f');
            digits += is_digit(word[length]);
            stem = is_digit(word[length]) ? stem : length + 1;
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

/* A task that nobody has named goes by its coroutine. */
static bool read_task_name(const vp_py *py, const vp_py_task *task, char *name, size_t size) {
    if (vp_py_type_of(py, task->name) == py->the->text_type &&
        vp_py_text(py, task->name, name, size)) {
        blank_numbers(name);
        if (strcmp(name, "Task-*") != 0)
            return true;
    }
    return vp_py_text(py, vp_py_word(py, task->coroutine, py->at->generator.name), name, size);
}

vmprof_code vp_py_task_marker(const vp_py *py, const vp_py_task *task) {
    char name[128] = "[task ";
    size_t length = strlen(name);
    if (!read_task_name(py, task, name + length, sizeof name - length - 1))
        return 0;
    uint64_t hash = 0;
    for (length = 0; name[length]; length++)
        hash = vp_py_mix(hash, (uint8_t)name[length]);
    name[length] = ']';
    name[length + 1] = 0;
    return vp_py_marker(py, name, hash);
}

uintptr_t vp_py_generator_frame(const vp_py *py, uintptr_t object) {
    uintptr_t type = vp_py_type_of(py, object);
    if (type != py->the->coroutine_type && type != py->the->generator_type &&
        type != py->the->async_generator_type)
        return 0;
    return py->minor >= 11 ? object + (uintptr_t)py->at->generator.frame
                           : vp_py_word(py, object, py->at->generator.frame);
}

static uintptr_t current_task(const vp_py *py, const vp_py_thread *thread, uintptr_t loop) {
    const vp_py_asyncio *asyncio = &py->python->asyncio;
    /* An object's hash is its address, rotated. */
    return asyncio->task ? vp_py_word(py, thread->address, asyncio->task)
                         : vp_py_item_by_hash(py, asyncio->current_tasks, loop >> 4 | loop << 60);
}

bool vp_py_find_step(const vp_py *py, const vp_py_thread *thread, vp_py_step *step) {
    uintptr_t loop = vp_py_running_loop(py, thread);
    if (!loop)
        return false;
    step->callback_code = py->python->asyncio.callback_code;
    vp_py_task task;
    if (!vp_py_read_task(py, current_task(py, thread, loop), &task))
        return true;
    step->is_under_way = true;
    uintptr_t frame = vp_py_generator_frame(py, task.coroutine);
    step->task_marker = frame ? vp_py_task_marker(py, &task) : 0;
    step->task_frame = step->task_marker ? frame : 0;
    return true;
}
