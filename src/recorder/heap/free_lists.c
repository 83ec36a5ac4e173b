#include "recorder/heap/free_lists.h"

#include "platform/system.h"
#include "recorder/cpython.h"
#include "recorder/heap/python.h"
#include "recorder/session.h"

typedef vp_python_object object;

#define FUNCTIONS(X)                                                                               \
    X(int, Py_IsInitialized, void)                                                                 \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                             \
    X(object *, Py_BuildValue, const char *, ...)                                                  \
    X(object *, PyTuple_New, intptr_t)                                                             \
    X(void, Py_DecRef, object *)                                                                   \
    X(void, PyObject_GC_Del, void *)                                                               \
    X(void, PyObject_Free, void *)                                                                 \
    X(void, PyErr_Clear, void)                                                                     \
    X(void *, PyInterpreterState_Main, void)

static struct {
    FUNCTIONS(VP_DECLARE_PYTHON_FUNCTION)
} api;

enum { WORD = sizeof(uintptr_t), LONGEST_TUPLE = 20 };

/* Offsets are in the lists' owner. */
typedef struct {
    size_t length;       /* its offset */
    unsigned size_class; /* of the objects that it serves; a dict's keys go with the dict */
    uintptr_t type;
    /* For one that is an array, and has no closed state. */
    size_t items;
    void (*release)(void *item);
} free_list;

static free_list lists[32];
static atomic_uint list_count;

/* The lists are the main interpreter's, or without a GIL the thread's. 0 unless the calling thread
 * may touch them. */
static uintptr_t find_owner(const vp_cpython *python) {
    uintptr_t state = vp_python_thread_state();
    if (!state || python->build.free_threaded)
        return state;
    uintptr_t interpreter = vp_word_at(state, python->layout.thread.interpreter);
    return interpreter == (uintptr_t)api.PyInterpreterState_Main() ? interpreter : 0;
}

/* ---- Finding them. We write to them, so we go by what they do and not by a layout. ---- */

/* They all lie so near the list of floats. */
enum { NEIGHBOURS = 2048 };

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

/* Before 3.13, dicts, their keys and lists wait in arrays of 80, a little before the length. */
static size_t find_array(const int32_t *words, size_t length_index, uintptr_t last_item) {
    static const size_t DISTANCES[] = {80 * (size_t)WORD, 80 * (size_t)WORD + 4,
                                       160 * (size_t)WORD};
    size_t length_at = length_index * sizeof *words, last = (size_t)words[length_index] - 1;
    for (size_t i = 0; i < VP_COUNT(DISTANCES); i++)
        if (last < 80 && DISTANCES[i] <= length_at &&
            !memcmp((const char *)words + length_at - DISTANCES[i] + last * WORD, &last_item, WORD))
            return DISTANCES[i];
    return 0;
}

/* A list's length rises by one when such an object dies, and falls back when the next is made. */
static void find_lengths(const vp_cpython *python, uintptr_t owner, uintptr_t start,
                         const char *format, int length) {
    static int32_t before[NEIGHBOURS], between[NEIGHBOURS], after[NEIGHBOURS];
    object *first = make(format, length);
    bool is_read = vp_memory_copy(before, start, sizeof before);
    api.Py_DecRef(first);
    is_read &= vp_memory_copy(between, start, sizeof between);
    object *second = make(format, length);
    is_read &= vp_memory_copy(after, start, sizeof after);
    bool is_container = format && strchr("[{", *format);
    size_t links = !python->build.free_threaded && (!format || is_container) ? 2 : 0;
    for (size_t i = 0, hits = 0; is_read && first && second == first && i < NEIGHBOURS; i++) {
        if (between[i] != (int64_t)before[i] + 1 || after[i] != before[i])
            continue;
        uintptr_t item = (uintptr_t)second, type = vp_word_at(item, python->layout.object.type);
        size_t size =
            vp_word_at(type, python->layout.type.basic_size) + ((size_t)length + links) * WORD;
        free_list found = {start + i * sizeof *before - owner, vp_free_list_class(size), type};
        if (is_container && python->build.minor < 13) {
            bool is_of_keys = hits++;
            size_t distance = find_array(
                between, i, is_of_keys ? vp_word_at(item, python->layout.dict.keys) : item);
            if (!distance)
                continue;
            found.items = found.length - distance;
            found.release = is_of_keys ? api.PyObject_Free : api.PyObject_GC_Del;
        }
        if (atomic_load(&list_count) < VP_COUNT(lists)) {
            lists[atomic_load(&list_count)] = found;
            atomic_fetch_add(&list_count, 1);
        }
    }
    api.Py_DecRef(second);
}

static int find_lists(void *unused) {
    (void)unused;
    const vp_cpython *python = vp_heap_python();
    uintptr_t owner = find_owner(python);
    uintptr_t floats = owner ? find_floats(owner) : 0, start = floats - WORD;
    static const char *const FORMATS[] = {"d", "i", "[]", "{sz}"};
    for (size_t i = 0; floats && i < VP_COUNT(FORMATS); i++)
        find_lengths(python, owner, start, FORMATS[i], 0);
    for (int length = 1; floats && length <= LONGEST_TUPLE; length++)
        find_lengths(python, owner, start, NULL, length);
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

/* ---- An array is kept empty by a hook on the death of its objects ---- */

typedef void (*destructor)(object *);
static destructor free_dict, free_list_object;
static atomic_uint closed_classes; /* a bit for each */
/* They are found right after the list of floats. */
enum { ARRAYS_END = 4 };

static void hook_deaths(const vp_cpython *python, uintptr_t type);

static destructor *deallocator_slot(const vp_cpython *python, uintptr_t type) {
    return (destructor *)(type + (uintptr_t)python->layout.type.deallocator);
}

/* Python limits the depth of nested deaths only while the type has its own function. So the hook
 * takes itself out for the call, and stays out if the lists have been opened. */
static void on_death(object *dead, uintptr_t type, destructor hook, destructor original) {
    const vp_cpython *python = vp_heap_python();
    if (*deallocator_slot(python, type) == hook)
        *deallocator_slot(python, type) = original;
    original(dead);
    unsigned closed = atomic_load(&closed_classes);
    uintptr_t owner = closed ? find_owner(python) : 0;
    for (const free_list *list = lists; owner && list < lists + ARRAYS_END; list++) {
        if (!list->release || list->type != type || !(closed >> list->size_class & 1))
            continue;
        for (int *length = (int *)(owner + list->length); *length > 0;)
            list->release(((void **)(owner + list->items))[--*length]);
        hook_deaths(python, type);
    }
}

static void on_dict_death(object *dead) {
    on_death(dead, vp_heap_python()->variables.dict_type, on_dict_death, free_dict);
}

static void on_list_death(object *dead) {
    on_death(dead, vp_heap_python()->variables.list_type, on_list_death, free_list_object);
}

/* A slot that someone else has taken is left to them. */
static void hook_deaths(const vp_cpython *python, uintptr_t type) {
    bool is_dict = type == python->variables.dict_type;
    destructor *slot = deallocator_slot(python, type),
               *original = is_dict ? &free_dict : &free_list_object;
    *original = *original ? *original : *slot;
    if (*slot == *original)
        *slot = is_dict ? on_dict_death : on_list_death;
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

static void set_class_closed(const vp_cpython *python, uintptr_t owner, unsigned size_class,
                             bool closes) {
    unsigned bit = 1U << size_class;
    unsigned before =
        closes ? atomic_fetch_or(&closed_classes, bit) : atomic_fetch_and(&closed_classes, ~bit);
    /* Without a GIL, each thread has to open its own. */
    if (!owner || !(closes || before & bit || python->build.free_threaded))
        return;
    for (const free_list *list = lists; list < lists + atomic_load(&list_count); list++)
        if (list->size_class == size_class && !list->release)
            set_closed(python, owner + list->length, closes);
        else if (list->size_class == size_class && closes)
            hook_deaths(python, list->type);
}

enum { RECENT = 8 };

typedef struct {
    _Atomic uint64_t calls, level, stepped_ns, until_ns, steps, gaps_ns[RECENT];
} growth;

/* A class grows in steps of a mebibyte, and the next is expected within a few times as long as
 * most recent ones took. A few slow ones may only have ended a steady state. */
static bool is_growing(growth *seen, uint64_t count) {
    enum { STEP = 4, NOISE = 16, PATIENCE = 8 }; /* the first two count samples */
    /* Time alone proves nothing, since the program may have been idle. */
    enum { FEWEST_CALLS = 64 };
    uint64_t now_ns = vp_monotonic_ns();
    seen->level = VP_MIN(seen->level, count + NOISE);
    if (count < seen->level + STEP)
        return seen->steps && (++seen->calls < FEWEST_CALLS || now_ns < seen->until_ns);
    seen->gaps_ns[seen->steps++ % RECENT] =
        seen->stepped_ns ? now_ns - VP_MIN(seen->stepped_ns, now_ns) : 0;
    seen->calls = 0;
    seen->level = count;
    seen->stepped_ns = now_ns;
    uint64_t median_ns = 0;
    for (size_t i = 0; i < RECENT; i++) {
        uint64_t gap_ns = seen->gaps_ns[i], shorter = 0;
        for (size_t k = 0; k < RECENT; k++)
            shorter += seen->gaps_ns[k] < gap_ns;
        median_ns = shorter < RECENT / 2 ? VP_MAX(median_ns, gap_ns) : median_ns;
    }
    seen->until_ns = now_ns + PATIENCE * VP_MAX(median_ns, 10 * VP_MILLISECOND);
    return true;
}

void vp_adjust_free_lists(unsigned size_class, uint64_t live_samples) {
    static growth growths[VP_FREE_LIST_CLASSES];
    const vp_cpython *python = vp_heap_python();
    uintptr_t owner = atomic_load(&list_count) ? find_owner(python) : 0;
    /* Other threads' lists could not be opened again when such a recording ends. */
    if (!owner || (python->build.free_threaded &&
                   vp_session.settings.flags & (VP_ATTACHED | VP_OWNS_COLLECTOR)))
        return;
    set_class_closed(python, owner, size_class, is_growing(&growths[size_class], live_samples));
}

void vp_open_free_lists(void) {
    const vp_cpython *python = vp_heap_python();
    if (!atomic_load(&list_count) || !vp_cpython_is_loaded(python) || !api.Py_IsInitialized())
        return;
    uintptr_t owner = python->build.free_threaded ? vp_python_thread_state()
                                                  : (uintptr_t)api.PyInterpreterState_Main();
    for (unsigned size_class = 1; size_class < VP_FREE_LIST_CLASSES; size_class++)
        set_class_closed(python, owner, size_class, false);
}
