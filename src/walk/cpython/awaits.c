/* Suspended tasks: which there are, what each awaits, and who awaits it. The program runs on
 * meanwhile, so whatever is read here may be torn. */
#include "walk/cpython/asyncio.h"

/* So many would take several gigabytes. */
enum { MAX_TASKS = 1 << 21 };

/* From 3.14, each thread has a ring of its tasks. A link counts if its two ends agree. If they do
 * not, this backs up to a node that is still in the ring, and reads afresh. */
static void list_ring(const vp_py *py, uintptr_t head, void (*found)(const vp_py *, uintptr_t)) {
    enum { NEXT = 0, PREVIOUS = sizeof(uintptr_t), KEPT = 64, MAX_RETRIES = 16 };
    uintptr_t passed[KEPT] = {head};
    for (size_t at = 0, oldest = 0, retries = 0, steps = 0; steps < MAX_TASKS; steps++) {
        uintptr_t next = vp_py_word(py, passed[at % KEPT], NEXT);
        if (next == head)
            return;
        if (vp_py_word(py, next, PREVIOUS) == passed[at % KEPT]) {
            passed[++at % KEPT] = next;
            oldest += at - oldest == KEPT;
            found(py, next - (uintptr_t)py->python->asyncio.task_node);
            continue;
        }
        if (++retries > MAX_RETRIES)
            return;
        vmprof_walk_refresh(&py->walk->given);
        /* A node that has left the ring has no links. One that was reused may be in another. */
        while (at > oldest && !vp_py_word(py, passed[at % KEPT], NEXT))
            at--;
        if (retries % 4 == 0)
            at = oldest;
        if (at == oldest && !vp_py_word(py, passed[at % KEPT], NEXT)) {
            at = oldest = 0;
            passed[0] = head;
        }
    }
}

static int compare_addresses(const void *a, const void *b) {
    uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;
    return (first > second) - (first < second);
}

/* Before that, there is one set of weak references. In order of address, each page is read once. */
static void list_set(const vp_py *py, uintptr_t set, void (*found)(const vp_py *, uintptr_t)) {
    struct {
        uintptr_t key, hash;
    } entries[8]; /* as many as the smallest set has */
    size_t size = vp_py_word(py, set, py->at->set.mask) + 1;
    uintptr_t table = vp_py_word(py, set, py->at->set.table);
    VP_ARRAY(uintptr_t) tasks = {0};
    for (size_t slot = 0; size <= 8 * (size_t)MAX_TASKS && slot + VP_COUNT(entries) <= size &&
                          tasks.count < MAX_TASKS &&
                          vp_py_read(py, table + slot * sizeof *entries, entries, sizeof entries);
         slot += VP_COUNT(entries))
        for (size_t i = 0; i < VP_COUNT(entries); i++)
            /* A reference has the hash of its task, which is the task's address, rotated. */
            if (entries[i].key && entries[i].hash != UINTPTR_MAX)
                (void)vp_array_push(&tasks, entries[i].hash << 4 | entries[i].hash >> 60);
    if (tasks.count)
        qsort(tasks.items, tasks.count, sizeof *tasks.items, compare_addresses);
    for (size_t i = 0; i < tasks.count; i++)
        found(py, tasks.items[i]);
    vp_array_free(&tasks);
}

void vp_py_list_tasks(const vp_py *py, const uintptr_t *states, size_t count,
                      void (*found)(const vp_py *py, uintptr_t task)) {
    const vp_py_asyncio *asyncio = &py->python->asyncio;
    if (asyncio->all_tasks)
        list_set(py, asyncio->all_tasks, found);
    for (size_t i = 0; asyncio->tasks && i < count; i++)
        list_ring(py, states[i] + (uintptr_t)asyncio->tasks, found);
}

typedef enum { BUSY, NOT_BEGUN, SUSPENDED, DELEGATING } generator_state;

/* Until 3.12, the instruction that comes next tells a `yield` from an `await` or `yield from`. */
static bool resumes_from_await(const vp_py *py, const vp_py_frame *frame, intptr_t position) {
    enum { INSTRUCTION_SIZE = 2, YIELD_FROM = 72, RESUME_AFTER_YIELD_FROM = 2 };
    uint8_t next[INSTRUCTION_SIZE];
    if (py->minor >= 11)
        return vp_py_read(py, frame->instruction + sizeof next, next, sizeof next) &&
               next[1] >= RESUME_AFTER_YIELD_FROM;
    uintptr_t bytecode =
        vp_py_word(py, frame->code, py->at->code.bytecode) + (uintptr_t)py->at->bytes.data;
    return vp_py_read(py, bytecode + (uintptr_t)(position + 1) * sizeof next, next, sizeof next) &&
           next[0] == YIELD_FROM;
}

static generator_state state_of(const vp_py *py, uintptr_t generator, const vp_py_frame *frame,
                                intptr_t position) {
    const vp_py_layout *at = py->at;
    int8_t state;
    if (!vp_py_read(py,
                    py->minor >= 11 ? generator + (uintptr_t)at->generator.state
                                    : frame->address + (uintptr_t)at->frame.state,
                    &state, sizeof state))
        return BUSY;
    /* Before 3.10, a frame knows the top of its stack only while it rests. */
    if (py->minor < 10 ? state || !vp_py_word(py, frame->address, at->frame.stack_top)
                       : state < at->generator.created || state >= at->generator.executing)
        return BUSY;
    if (py->minor < 10 ? position < 0 : state < at->generator.suspended)
        return NOT_BEGUN;
    return (py->minor >= 13 ? state > at->generator.suspended
                            : resumes_from_await(py, frame, position))
               ? DELEGATING
               : SUSPENDED;
}

/* What a generator delegates to is on the top of its stack, and from 3.15 just under that. */
static uintptr_t delegate_of(const vp_py *py, const vp_py_frame *frame) {
    const vp_py_layout *at = py->at;
    uintptr_t top = vp_py_word(py, frame->address, at->frame.stack_top);
    if (py->minor >= 10 && py->minor <= 13) {
        uintptr_t bottom = py->minor == 10 ? vp_py_word(py, frame->address, at->frame.values)
                                           : frame->address + (uintptr_t)at->frame.locals;
        top = bottom + (uint32_t)top * sizeof top;
    }
    return vp_py_value(py, top, py->minor >= 15 ? -2 : -1);
}

/* The generator behind what `async for`, anext() or __await__() gave; 0 for a future. */
static uintptr_t unwrap(const vp_py *py, uintptr_t awaited) {
    static const char *const WRAPPERS[] = {"async_generator_asend", "async_generator_athrow",
                                           "coroutine_wrapper", "anext_awaitable"};
    for (size_t depth = 0; awaited && depth < VP_COUNT(WRAPPERS); depth++) {
        if (vp_py_generator_frame(py, awaited))
            return awaited;
        uintptr_t type = vp_py_type_of(py, awaited);
        bool wraps = false;
        for (size_t i = 0; i < VP_COUNT(WRAPPERS) && !wraps; i++)
            wraps = vp_py_type_is(py, type, WRAPPERS[i]);
        awaited = wraps ? vp_py_slot(py, awaited, 0) : 0;
    }
    return 0;
}

size_t vp_py_read_awaits(vp_py *py, const vp_py_task *task, vp_py_await chain[VP_PY_MAX_AWAITS]) {
    size_t count = 1;
    for (uintptr_t generator = task->coroutine; generator && count < VP_PY_MAX_AWAITS;) {
        uintptr_t address = vp_py_generator_frame(py, generator);
        vp_py_frame frame;
        intptr_t position;
        if (!address || !vp_py_read_frame(py, address, false, &frame) ||
            !vp_py_position(py, NULL, &frame, &position))
            return 0;
        generator_state state = state_of(py, generator, &frame, position);
        vmprof_code number = state == BUSY ? 0 : vp_py_code(py, frame.code);
        if (!number)
            return 0;
        chain[count++] = (vp_py_await){number, position < 0 ? 0 : (uint32_t)position};
        generator = state == DELEGATING ? unwrap(py, delegate_of(py, &frame)) : 0;
    }
    chain[0] = (vp_py_await){count > 1 ? vp_py_task_marker(py, task) : 0, 0};
    return chain[0].code ? count : 0;
}

static bool is_plain_future(const vp_py *py, uintptr_t object) {
    return vp_py_is_instance(py, object, py->python->asyncio.future_type) &&
           !vp_py_is_instance(py, object, py->python->asyncio.task_type);
}

static bool is_function(const vp_py *py, uintptr_t object, const char *name) {
    return vp_py_type_of(py, object) == py->the->function_type &&
           vp_py_text_is(py, vp_py_word(py, object, py->at->function.name), name);
}

/* The future that a callback of TaskGroup, wait_for(), gather(), wait() or shield() completes. */
static uintptr_t future_behind(const vp_py *py, uintptr_t callback) {
    enum { PARTIAL_FUNCTION = 0, PARTIAL_ARGUMENTS = 1, MAX_CELLS = 16 };
    const vp_py_layout *at = py->at;
    uintptr_t type = vp_py_type_of(py, callback);
    if (type == py->the->method_type)
        return is_function(py, vp_py_word(py, callback, at->method.function), "_on_task_done")
                   ? vp_py_attribute(py, vp_py_word(py, callback, at->method.self),
                                     "_on_completed_fut")
                   : 0;
    if (type != py->the->function_type)
        return vp_py_type_is(py, type, "functools.partial") &&
                       is_function(py, vp_py_slot(py, callback, PARTIAL_FUNCTION),
                                   "_release_waiter")
                   ? vp_py_element(py, vp_py_slot(py, callback, PARTIAL_ARGUMENTS), 0)
                   : 0;
    if (!is_function(py, callback, "_done_callback") &&
        !is_function(py, callback, "_on_completion") &&
        !is_function(py, callback, "_inner_done_callback"))
        return 0;
    uintptr_t cells = vp_py_word(py, callback, at->function.closure);
    for (int i = 0; i < MAX_CELLS; i++) {
        uintptr_t value = vp_py_slot(py, vp_py_element(py, cells, i), 0);
        if (is_plain_future(py, value))
            return value;
    }
    return 0;
}

/* The first has a member of its own, and the rest are in a list, each paired with its context. */
static uintptr_t callback_at(const vp_py *py, const vp_py_future *future, int index) {
    return index ? vp_py_element(py, vp_py_element(py, future->callbacks, index - 1), 0)
                 : future->callback;
}

/* A task that waits for a future has left it a method of its own, to be woken by. */
uintptr_t vp_py_find_awaiter(const vp_py *py, uintptr_t task, uintptr_t *via) {
    /* asyncio's own helpers need two of each, and leave room for a few of the program's. */
    enum { MAX_CALLBACKS = 4, MAX_FUTURES = 8 };
    uintptr_t next = task;
    for (int depth = 0; next && depth < MAX_FUTURES; depth++) {
        vp_py_future future;
        if (!vp_py_read_future(py, next, &future))
            return 0;
        *via = next;
        next = 0;
        for (int i = 0; i < MAX_CALLBACKS; i++) {
            uintptr_t callback = callback_at(py, &future, i), type = vp_py_type_of(py, callback);
            uintptr_t owner = type == py->the->builtin_type
                                  ? vp_py_word(py, callback, py->at->builtin.self)
                              : py->minor < 10 && vp_py_type_is(py, type, "TaskWakeupMethWrapper")
                                  ? vp_py_slot(py, callback, 0)
                                  : 0;
            if (vp_py_is_instance(py, owner, py->python->asyncio.task_type))
                return owner;
            if (callback && !next) {
                next = future_behind(py, callback);
                next = is_plain_future(py, next) ? next : 0;
            }
        }
    }
    return 0;
}
