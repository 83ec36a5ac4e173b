#include "recorder/heap/free_lists.h"

#include "platform/system.h"
#include "recorder/cpython.h"
#include "recorder/heap/blocks.h"
#include "recorder/heap/python.h"
#include "recorder/session.h"

typedef vp_python_object object;

#define FUNCTIONS(X)                                                                               \
    X(int, Py_IsInitialized, void)                                                                 \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                             \
    X(object *, Py_BuildValue, const char *, ...)                                                  \
    X(object *, PyTuple_New, intptr_t)                                                             \
    X(void, Py_DecRef, object *)                                                                   \
    X(void, PyErr_Clear, void)                                                                     \
    X(void *, PyInterpreterState_Main, void)

static struct {
    FUNCTIONS(VP_DECLARE_PYTHON_FUNCTION)
} api;

enum { WORD = sizeof(uintptr_t), SIZE_CLASS = 16, LONGEST_TUPLE = 20 };

static struct {
    size_t offset;     /* of its length, in its owner */
    size_t size_class; /* of the objects that it serves; a dict's keys go with the dict */
} lists[32];
static atomic_uint list_count;

static size_t class_of(size_t size) {
    return (size + SIZE_CLASS - 1) / SIZE_CLASS;
}

static uintptr_t word_at(uintptr_t address, int32_t offset) {
    return *(const uintptr_t *)(address + (uintptr_t)offset);
}

/* The lists are the main interpreter's, or without a GIL the thread's. 0 unless the calling thread
 * may touch them. */
static uintptr_t find_owner(const vp_cpython *python) {
    uintptr_t state = vp_python_thread_state();
    if (!state || python->build.free_threaded)
        return state;
    uintptr_t interpreter = word_at(state, python->layout.thread.interpreter);
    return interpreter == (uintptr_t)api.PyInterpreterState_Main() ? interpreter : 0;
}

/* ---- Finding them. We write to them, so we go by what they do and not by a layout. ---- */

/* They all lie so near the list of floats. */
enum { NEIGHBOURS = 1024 };

/* A format of Py_BuildValue(), or else the length of a tuple. */
static object *make(const char *format, int length) {
    return !format          ? api.PyTuple_New(length)
           : *format == 'd' ? api.Py_BuildValue(format, 0.5)
           : *format == 'i' ? api.Py_BuildValue(format, INT32_MAX)
                            : api.Py_BuildValue(format, "key", NULL);
}

/* Where a float goes when it dies; 0 if that is not found. */
static uintptr_t find_floats(uintptr_t owner) {
    enum { FARTHEST = 1 << 20 };
    vp_memory_reader memory = {0};
    object *dead = make("d", 0);
    api.Py_DecRef(dead);
    uintptr_t word;
    for (uintptr_t at = owner;
         dead && at < owner + FARTHEST && vp_memory_read(&memory, at, &word, WORD); at += WORD)
        if (word == (uintptr_t)dead)
            return at;
    return 0;
}

/* A list's length rises by one when such an object dies, and falls back when the next is made. */
static void find_lengths(const vp_cpython *python, uintptr_t owner, uintptr_t start,
                         const char *format, int length) {
    int32_t before[NEIGHBOURS], between[NEIGHBOURS], after[NEIGHBOURS];
    object *first = make(format, length);
    bool is_read = vp_memory_copy(before, start, sizeof before);
    api.Py_DecRef(first);
    is_read &= vp_memory_copy(between, start, sizeof between);
    object *second = make(format, length);
    is_read &= vp_memory_copy(after, start, sizeof after);
    for (size_t i = 0; is_read && first && second == first && i < NEIGHBOURS; i++) {
        unsigned count = atomic_load(&list_count);
        if (between[i] != (int64_t)before[i] + 1 || after[i] != before[i] ||
            count == VP_COUNT(lists))
            continue;
        uintptr_t type = word_at((uintptr_t)second, python->layout.object.type);
        bool has_links = !python->build.free_threaded && (!format || strchr("[{", *format));
        lists[count].offset = start + i * sizeof *before - owner;
        lists[count].size_class = class_of(word_at(type, python->layout.type.basic_size) +
                                           (size_t)(length + 2 * has_links) * WORD);
        atomic_store(&list_count, count + 1);
    }
    api.Py_DecRef(second);
}

static int find_lists(void *unused) {
    (void)unused;
    const vp_cpython *python = vp_heap_python();
    uintptr_t owner = find_owner(python);
    uintptr_t floats = owner ? find_floats(owner) : 0, start = floats - WORD;
    if (floats) {
        find_lengths(python, owner, start, "d", 0);
        for (int length = 1; length <= LONGEST_TUPLE; length++)
            find_lengths(python, owner, start, NULL, length);
    }
    /* Before 3.13, the lists of dicts and of lists cannot be both empty and full. */
    static const char *const OTHERS[] = {"i", "[]", "{sz}"};
    for (size_t i = 0; floats && python->build.minor >= 13 && i < VP_COUNT(OTHERS); i++)
        find_lengths(python, owner, start, OTHERS[i], 0);
    api.PyErr_Clear();
    return 0;
}

void vp_find_free_lists(const vp_cpython *python) {
    static bool has_asked;
    /* Before 3.10, they are private variables. */
    bool found = !has_asked && python->build.minor >= 10;
    if (!found)
        return;
    FUNCTIONS(VP_FIND_PYTHON_FUNCTION)
    has_asked = found && (vp_python_thread_state() || api.Py_IsInitialized()) &&
                !api.Py_AddPendingCall(find_lists, NULL);
}

/* ---- Closing and opening ---- */

/* Only an empty list is closed. From 3.13 Python itself does that with a length of -1, as it ends.
 * Before, it is made to seem full. A full collection of garbage may open it again. */
static void set_closed(const vp_cpython *python, uintptr_t length, bool closes) {
    int closed = python->build.minor >= 13 ? -1 : INT32_MAX;
    int from = closes ? 0 : closed, to = closes ? closed : 0;
    if (python->build.minor >= 14)
        atomic_compare_exchange_strong((atomic_intptr_t *)length, &(intptr_t){from}, to);
    else
        atomic_compare_exchange_strong((atomic_int *)length, &from, to);
}

static void open_all(const vp_cpython *python, uintptr_t owner) {
    for (unsigned i = 0; owner && i < atomic_load(&list_count); i++)
        set_closed(python, owner + lists[i].offset, false);
}

/* The heap grows in steps of a mebibyte, and the next is expected within a few times as long as
 * recent ones took. The slowest of those is left out, since it may have ended a steady state. */
static bool is_growing(void) {
    enum { STEP = 4, NOISE = 16, RECENT = 8, PATIENCE = 8 }; /* the first two count samples */
    /* Time alone proves nothing, since the program may have been idle. */
    enum { FEWEST_CALLS = 64 };
    static _Atomic uint64_t calls, level, stepped_ns, until_ns, steps, gaps_ns[RECENT];
    uint64_t count = vp_blocks_count(), now_ns = vp_monotonic_ns();
    level = VP_MIN(level, count + NOISE);
    if (count < level + STEP)
        return steps && (++calls < FEWEST_CALLS || now_ns < until_ns);
    gaps_ns[steps++ % RECENT] = stepped_ns ? now_ns - VP_MIN(stepped_ns, now_ns) : 0;
    calls = 0;
    level = count;
    stepped_ns = now_ns;
    uint64_t longest_ns = 0, next_ns = 0;
    for (size_t i = 0; i < RECENT; i++) {
        next_ns = VP_MAX(next_ns, VP_MIN(longest_ns, gaps_ns[i]));
        longest_ns = VP_MAX(longest_ns, gaps_ns[i]);
    }
    until_ns = now_ns + PATIENCE * VP_MAX(next_ns, 10 * VP_MILLISECOND);
    return true;
}

void vp_adjust_free_lists(size_t size) {
    const vp_cpython *python = vp_heap_python();
    uintptr_t owner = atomic_load(&list_count) ? find_owner(python) : 0;
    /* Other threads' lists could not be opened again when such a recording ends. */
    if (!owner || (python->build.free_threaded &&
                   vp_session.settings.flags & (VP_ATTACHED | VP_OWNS_COLLECTOR)))
        return;
    if (!is_growing()) {
        open_all(python, owner);
        return;
    }
    for (unsigned i = 0; i < atomic_load(&list_count); i++)
        if (lists[i].size_class == class_of(size))
            set_closed(python, owner + lists[i].offset, true);
}

void vp_open_free_lists(void) {
    const vp_cpython *python = vp_heap_python();
    if (atomic_load(&list_count) && vp_cpython_is_loaded(python) && api.Py_IsInitialized())
        open_all(python, python->build.free_threaded ? vp_python_thread_state()
                                                     : (uintptr_t)api.PyInterpreterState_Main());
}
