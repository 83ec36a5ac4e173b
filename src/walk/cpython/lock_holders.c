/* Who holds the lock that a thread sleeps on. An RLock says so itself. A Lock is held by the one
 * thread that is inside a `with` on it, as shown by the __exit__ on that thread's value stack.
 *
 * On Windows this runs while the thread is suspended, perhaps inside the heap's lock, so nothing
 * here allocates. */
#include "platform/system.h"
#include "walk/cpython/objects.h"

/* A `with` that is further out, or a value that is further up, is rare enough to be missed. */
enum { MAX_FRAMES = 256, MAX_VALUES = 64 };

static bool has_code(const vp_py *py, const vp_py_frame *frame) {
    return vp_py_type_of(py, frame->code) == py->the->code_type;
}

static bool is_named(const vp_py *py, const vp_py_frame *frame, const char *name) {
    return vp_py_text_is(py, vp_py_word(py, frame->code, py->at->code.name), name);
}

static uintptr_t locals_of(const vp_py *py, const vp_py_frame *frame) {
    return frame->address + (uintptr_t)py->at->frame.locals;
}

static uintptr_t value_stack_of(const vp_py *py, const vp_py_frame *frame) {
    if (py->minor < 11)
        return vp_py_word(py, frame->address, py->at->frame.values);
    size_t local_count = (uint32_t)vp_py_int(py, frame->code, py->at->code.local_count);
    return locals_of(py, frame) + local_count * sizeof(uintptr_t);
}

/* Where the interpreter keeps the semaphore that the thread sleeps on; 0 if that is not known. */
static uintptr_t find_semaphore(const vp_py *py) {
    const vmprof_walk *walk = &py->walk->given;
#ifdef _WIN32
    /* The system knows it by a handle. From 3.13 on, that is on the waiter's stack, followed by the
     * waiter's links in a ring. */
    enum { HANDLE_WORD, NEXT_WORD, PREVIOUS_WORD, WORDS };
    for (const uintptr_t *words = (const uintptr_t *)walk->stack_low;
         (uintptr_t)(words + WORDS) <= walk->stack_high; words++)
        if (words[HANDLE_WORD] == walk->wait_address &&
            vp_py_word(py, words[NEXT_WORD], sizeof *words) == (uintptr_t)&words[NEXT_WORD])
            return (uintptr_t)words;
    return 0;
#else
    return walk->wait_address;
#endif
}

/* A lock is a pointer to a semaphore, or else a mutex whose address a waiter keeps just before a
 * semaphore of its own. Values above the top of the stack are stale, but harmless: only the right
 * lock can match. */
static uintptr_t find_lock(const vp_py *py, const vp_py_frame *frame) {
    uintptr_t semaphore = find_semaphore(py), values = value_stack_of(py, frame);
    uintptr_t mutex = vp_py_word(py, semaphore, -(int32_t)sizeof mutex);
    int count = vp_py_int(py, frame->code, py->at->code.stack_size);
    for (int i = 0; semaphore && i < VP_MIN(count, MAX_VALUES); i++) {
        uintptr_t value = vp_py_value(py, values, i);
        if (vp_py_type_of(py, value) == py->the->builtin_type)
            value = vp_py_word(py, value, py->at->builtin.self);
        if (value && (vp_py_slot(py, value, 0) == semaphore ||
                      value + (uintptr_t)py->at->object.size == mutex))
            return value;
    }
    return 0;
}

/* Six bits a byte, high ones first. */
static bool read_number(const vp_py *py, uintptr_t *next, uintptr_t end, intptr_t *number) {
    uint8_t byte = 64;
    for (*number = 0; byte & 64; *number = (*number << 6 | (byte & 63)) & INT32_MAX, ++*next)
        if (*next >= end || !vp_py_read(py, *next, &byte, 1))
            return false;
    return true;
}

/* How many values an exception here would leave on the stack. Those are live. */
static int count_kept_values(const vp_py *py, const vp_py_frame *frame) {
    enum { MAX_BLOCKS = 20, BLOCK_SIZE = 12, BLOCK_LEVEL = 8, MAX_TABLE_SIZE = 1 << 14 };
    const vp_py_layout *at = py->at;
    if (py->minor < 11) {
        int blocks = vp_py_int(py, frame->address, at->frame.block_count);
        return blocks > 0 && blocks <= MAX_BLOCKS
                   ? vp_py_int(py, frame->address,
                               at->frame.blocks + (blocks - 1) * BLOCK_SIZE + BLOCK_LEVEL)
                   : 0;
    }
    uintptr_t table = vp_py_word(py, frame->code, at->code.exception_table);
    uintptr_t next = table + (uintptr_t)at->bytes.data, table_size = vp_py_length(py, table);
    uintptr_t end = next + VP_MIN(table_size, (size_t)MAX_TABLE_SIZE);
    intptr_t position, start, size, target, depth;
    if (!vp_py_position(py, NULL, frame, &position))
        return 0;
    while (read_number(py, &next, end, &start) && read_number(py, &next, end, &size) &&
           read_number(py, &next, end, &target) && read_number(py, &next, end, &depth) &&
           start <= position)
        if (position < start + size)
            return (int)(depth >> 1);
    return 0;
}

static uintptr_t lock_of_condition(const vp_py *py, uintptr_t object) {
    return vp_py_type_is(py, vp_py_type_of(py, object), "Condition")
               ? vp_py_attribute(py, object, "_lock")
               : 0;
}

/* What this value would release, if it is an __exit__. It is bound to its object, or lies under it.
 */
static uintptr_t released_by(const vp_py *py, uintptr_t method, uintptr_t object) {
    const vp_py_layout *at = py->at;
    uintptr_t type = vp_py_type_of(py, method), definition = 0;
    if (type == py->the->method_type) {
        object = vp_py_word(py, method, at->method.self);
        method = vp_py_word(py, method, at->method.function);
        type = vp_py_type_of(py, method);
    }
    if (type == py->the->function_type)
        return vp_py_text_is(py, vp_py_word(py, method, at->function.name), "__exit__")
                   ? lock_of_condition(py, object)
                   : 0;
    if (type == py->the->builtin_type) {
        object = vp_py_word(py, method, at->builtin.self);
        definition = vp_py_word(py, method, at->builtin.definition);
    } else if (type == py->the->descriptor_type) {
        definition = vp_py_word(py, method, at->descriptor.definition);
    }
    /* A definition begins with its name. */
    return vp_py_chars_are(py, vp_py_word(py, definition, 0), "__exit__") ? object : 0;
}

typedef struct {
    size_t count;
    uintptr_t locks[32]; /* innermost first; no program nests more on purpose */
} lock_list;

/* The objects of one type that the thread is inside a `with` on. */
static void list_held_locks(const vp_py *py, const vp_py_thread *thread, uintptr_t type,
                            lock_list *held) {
    /* Condition.wait() is so near the top, under the interpreter's own frames and a wrapper. */
    enum { DEEPEST_WAIT = 4 };
    uintptr_t let_go = 0;
    vp_py_frame frame = {.previous = thread->top};
    held->count = 0;
    for (int depth = 0; depth < MAX_FRAMES && frame.previous &&
                        vp_py_read_frame(py, frame.previous, false, &frame);
         depth++) {
        if (!has_code(py, &frame))
            continue;
        if (depth < DEEPEST_WAIT && !let_go && is_named(py, &frame, "wait"))
            let_go = lock_of_condition(py, vp_py_value(py, locals_of(py, &frame), 0));
        int count = count_kept_values(py, &frame);
        uintptr_t values = count > 0 ? value_stack_of(py, &frame) : 0;
        for (int i = 0; i < VP_MIN(count, MAX_VALUES) && held->count < VP_COUNT(held->locks); i++) {
            uintptr_t lock = released_by(py, vp_py_value(py, values, i),
                                         i + 1 < count ? vp_py_value(py, values, i + 1) : 0);
            if (lock != let_go && vp_py_type_of(py, lock) == type)
                held->locks[held->count++] = lock;
        }
    }
}

/* Two threads seem to hold one lock if they were read at different times. */
#define SEVERAL_HOLDERS UINTPTR_MAX

/* The lock's place in the table, or a free one; NULL if those that it may have are all taken. */
static uintptr_t *holder_in_table(vp_cpython *python, uintptr_t lock) {
    enum { PLACES_TRIED = 16 };
    for (size_t i = 0; i < PLACES_TRIED; i++) {
        size_t place = (vp_hash(lock) + i) % VP_PY_HELD_LOCKS;
        if (python->held_locks[place].lock == lock || !python->held_locks[place].holder) {
            python->held_locks[place].lock = lock;
            return &python->held_locks[place].holder;
        }
    }
    return NULL;
}

/* Notes every lock that any thread holds, so that one search serves all who wait. Returns how many
 * threads it read. */
static uint32_t search_threads(const vp_py *py, uintptr_t interpreter, uintptr_t type) {
    enum { MAX_THREADS = 2048 }; /* which take about a tenth of a second */
    memset(py->python->held_locks, 0, sizeof py->python->held_locks);
    vp_py_thread_list list = {0};
    while (list.guard.steps < MAX_THREADS && vp_py_next_thread(py, interpreter, &list)) {
        lock_list held;
        list_held_locks(py, &list.thread, type, &held);
        for (size_t i = 0; i < held.count; i++) {
            uintptr_t *holder = holder_in_table(py->python, held.locks[i]);
            if (holder)
                *holder = *holder && *holder != list.thread.address ? SEVERAL_HOLDERS
                                                                    : list.thread.address;
        }
    }
    return list.guard.steps;
}

/* A holder may be running, so what the table says counts only if it is read again. */
static uintptr_t confirm(const vp_py *py, uintptr_t lock) {
    const uintptr_t *holder = holder_in_table(py->python, lock);
    vp_py_thread thread;
    lock_list held = {0};
    if (holder && *holder && *holder != SEVERAL_HOLDERS && vp_py_read_thread(py, *holder, &thread))
        list_held_locks(py, &thread, vp_py_type_of(py, lock), &held);
    for (size_t i = 0; i < held.count; i++)
        if (held.locks[i] == lock)
            return thread.id;
    return 0;
}

/* The last holder is asked first. Searches get 2% of the time, and may save up for a burst. One
 * that takes far longer than its threads explain has only lost its CPU, and is charged less. */
static uintptr_t find_holder(const vp_py *py, const vp_py_thread *thread, uintptr_t lock) {
    enum { TIMES_THE_COST = 50, MAX_NS_A_THREAD = 100000, MAX_SAVED_NS = 500000000 };
    uint64_t *next_search_ns = &py->python->next_lock_search_ns;
    uintptr_t holder = confirm(py, lock);
    uint64_t start = vp_monotonic_ns();
    if (holder || start < *next_search_ns)
        return holder ? holder : py->walk->given.thread;
    uint64_t threads = search_threads(py, thread->interpreter, vp_py_type_of(py, lock));
    uint64_t taken_ns = vp_monotonic_ns() - start;
    *next_search_ns = VP_MAX(*next_search_ns + MAX_SAVED_NS, start) - MAX_SAVED_NS +
                      TIMES_THE_COST * VP_MIN(taken_ns, threads * MAX_NS_A_THREAD);
    vmprof_walk_refresh(&py->walk->given);
    return confirm(py, lock);
}

void vp_py_find_lock_holder(const vp_py *py, const vp_py_thread *thread) {
    enum { OWNER_SLOT = 1 };
    vmprof_walk *walk = &py->walk->given;
    /* Stale values and the frames of other threads are safe to read only through copies. */
    vp_py safely = *py;
    safely.in_place = false;
    vp_py_frame top;
    /* Idle threads wait in these two, for a lock that is a signal and has no holder. */
    if (!vp_py_read_frame(py, thread->top, false, &top) || !has_code(py, &top) ||
        is_named(py, &top, "wait") || is_named(py, &top, "_wait_for_tstate_lock"))
        return;
    if (walk->on_thread)
        vmprof_walk_refresh(walk);
    uintptr_t lock = find_lock(&safely, &top), type = vp_py_type_of(py, lock);
    py->walk->lock = lock;
    if (vp_py_type_is(py, type, "_thread.RLock"))
        walk->holder = vp_py_as_long(py, vp_py_slot(py, lock, OWNER_SLOT));
    else if (vp_py_type_is(py, type, "_thread.lock"))
        walk->holder = find_holder(&safely, thread, lock);
}
