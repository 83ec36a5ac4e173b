/* Hooks CPython's allocators. Each hook keeps the context of the allocator under it, so a thread
 * that allocates while they are being changed cannot pair a function with the wrong context. */
#include "recorder/heap/python.h"

#include "recorder/cpython.h"
#include "recorder/heap/free_lists.h"
#include "recorder/heap/malloc.h"
#include "recorder/heap/sampling.h"

/* As PyMemAllocatorEx and PyObjectArenaAllocator. */
typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} allocator;

typedef struct {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
} arena_allocator;

enum { RAW, MEM, OBJECT, DOMAINS };

static struct {
    int (*is_initialized)(void);
    const char *(*allocator_name)(void); /* may be NULL */
    void (*get_allocator)(int domain, allocator *);
    void (*set_allocator)(int domain, allocator *);
    void (*get_arena_allocator)(arena_allocator *);
    void (*set_arena_allocator)(arena_allocator *);
    uintptr_t (*current_state)(void), (*own_state)(void);
} api;

static _Atomic(vp_cpython *) found_python, own;
static allocator next[DOMAINS];
static arena_allocator next_arenas;

vp_cpython *vp_heap_python(void) {
    return atomic_load(&own);
}

bool vp_is_in_python(uintptr_t address) {
    const vp_cpython *python = atomic_load(&found_python);
    return python && address >= python->image.low && address < python->image.high;
}

uintptr_t vp_python_thread_state(void) {
    const vp_cpython *python = vp_heap_python();
    if (!python || !(python->is_resident || vp_cpython_is_loaded(python)))
        return 0;
    uintptr_t state = api.current_state();
    /* Before 3.12, that is the state of whichever thread has the GIL. */
    return python->build.minor >= 12 || state == api.own_state() ? state : 0;
}

uintptr_t vp_python_instruction(void) {
    const vp_cpython *python = vp_heap_python();
    uintptr_t state = python && atomic_load(&python->is_checked) ? vp_python_thread_state() : 0;
    if (!state)
        return 0;
    const vp_py_layout *at = &python->layout;
    uintptr_t frame = at->thread.frame
                          ? vp_word_at(state, at->thread.frame)
                          : vp_word_at(vp_word_at(state, at->thread.record), at->record.frame);
    return vp_hash(vp_word_at(frame, at->frame.code)) +
           (uint32_t)vp_word_at(frame, at->frame.instruction);
}

/* ---- Hooks for any allocator ---- */

static VP_ALWAYS_INLINE void *count(void *block, size_t size, uintptr_t caller) {
    return vp_count_down(size, VP_LARGE_BLOCK - 1)
               ? block
               : vp_consider_block(block, size, VP_BLOCK_PYTHON, caller);
}

static VP_NOINLINE void forget_and_free(void *context, void *block, const allocator *from) {
    vp_forget_key((uintptr_t)block, 0);
    from->free(context, block);
}

#define DEFINE_HOOKS(domain)                                                                       \
    static void *any_malloc_##domain(void *context, size_t size) {                                 \
        return count(VP_UNCOUNTED(next[domain].malloc(context, size)), size, VP_CALLER);           \
    }                                                                                              \
    static void *any_calloc_##domain(void *context, size_t number, size_t size) {                  \
        return count(VP_UNCOUNTED(next[domain].calloc(context, number, size)), number * size,      \
                     VP_CALLER);                                                                   \
    }                                                                                              \
    static void *any_realloc_##domain(void *context, void *block, size_t size) {                   \
        return count(VP_RESIZED(block, size, next[domain].realloc(context, block, size)), size,    \
                     VP_CALLER);                                                                   \
    }                                                                                              \
    static void any_free_##domain(void *context, void *block) {                                    \
        if (__builtin_expect(vp_may_be_sampled(block), 0))                                         \
            forget_and_free(context, block, &next[domain]);                                        \
        else                                                                                       \
            next[domain].free(context, block);                                                     \
    }
DEFINE_HOOKS(RAW)
DEFINE_HOOKS(MEM)
DEFINE_HOOKS(OBJECT)

#define HOOKS(domain)                                                                              \
    {NULL, any_malloc_##domain, any_calloc_##domain, any_realloc_##domain, any_free_##domain}
static const allocator hooks_for_any[DOMAINS] = {HOOKS(RAW), HOOKS(MEM), HOOKS(OBJECT)};

/* ---- Hooks for pymalloc, the usual allocator ----
 *
 * It passes larger blocks on to malloc, whose own hook counts them. A small block that may be
 * sampled is asked for as a large one, so its free reaches that hook too. Python's frees then need
 * no hook, and stay as fast as its compiler has made them. */

enum { LARGEST_SMALL_BLOCK = 512, LARGE = LARGEST_SMALL_BLOCK + 1 };
static allocator pymalloc;

static VP_NOINLINE void *enlarge(void *context, void *block, size_t size, bool is_zeroed,
                                 uintptr_t caller) {
    block = VP_UNCOUNTED(is_zeroed ? pymalloc.calloc(context, 1, LARGE)
                                   : pymalloc.realloc(context, block, LARGE));
    return vp_consider_block(block, size, VP_BLOCK_PYTHON, caller);
}

static VP_ALWAYS_INLINE bool passes(size_t size) {
    return size > LARGEST_SMALL_BLOCK || vp_count_down(size, LARGEST_SMALL_BLOCK);
}

static void *small_malloc(void *context, size_t size) {
    return passes(size) ? pymalloc.malloc(context, size)
                        : enlarge(context, NULL, size, false, VP_CALLER);
}

static void *small_calloc(void *context, size_t number, size_t size) {
    return passes(number * size) ? pymalloc.calloc(context, number, size)
                                 : enlarge(context, NULL, number * size, true, VP_CALLER);
}

/* A block that came from malloc stays there, however small it becomes. */
static VP_NOINLINE void *resize_uncounted(void *context, void *block, size_t size) {
    return VP_UNCOUNTED(pymalloc.realloc(context, block, size));
}

static void *small_realloc(void *context, void *block, size_t size) {
    if (!passes(size))
        return enlarge(context, block, size, false, VP_CALLER);
    return block && size <= LARGEST_SMALL_BLOCK ? resize_uncounted(context, block, size)
                                                : pymalloc.realloc(context, block, size);
}

/* An arena is not counted, since the objects in it are. */
static void *allocate_arena(void *context, size_t size) {
    return VP_UNCOUNTED(next_arenas.allocate(context, size));
}

static void free_arena(void *context, void *arena, size_t size) {
    int64_t countdown = vp_suspend_counting();
    next_arenas.free(context, arena, size);
    vp_resume_counting(countdown);
}

/* ---- Putting them in and taking them out ---- */

/* Our hooks that are in the chain. One that someone has wrapped stays there, and merely passes
 * calls on until the next recording. */
static void *(*in_chain[DOMAINS])(void *context, size_t size);
static bool is_in_arena_chain;

/* When tracemalloc stops, it puts back the allocator that it found, and with that would take out a
 * hook that was put on top of its own. So ours go under it: its context is the allocator it found.
 * NULL if this is not tracemalloc's. */
static allocator *under_tracemalloc(const allocator *top) {
    const vp_loaded_image *image = &vp_heap_python()->image;
    allocator *found = top->context;
    if (!vp_is_in_python((uintptr_t)top->malloc) || !vp_is_in_python((uintptr_t)found) ||
        !found->malloc)
        return NULL;
    /* The debugging allocator has a context of another shape. */
    const vp_segment *segment = vp_loaded_image_segment(image, (uintptr_t)found->malloc);
    return !segment || segment->executable ? found : NULL;
}

static allocator get_allocator(int domain) {
    allocator top;
    api.get_allocator(domain, &top);
    return under_tracemalloc(&top) ? *under_tracemalloc(&top) : top;
}

static void set_allocator(int domain, allocator wanted) {
    allocator top;
    api.get_allocator(domain, &top);
    atomic_thread_fence(memory_order_release); /* another thread may call it at once */
    if (under_tracemalloc(&top))
        *under_tracemalloc(&top) = wanted;
    else
        api.set_allocator(domain, &wanted);
}

static void hook_domain(int domain, bool is_pymalloc) {
    allocator ours = hooks_for_any[domain];
    next[domain] = get_allocator(domain);
    ours.context = next[domain].context;
    if (is_pymalloc) {
        pymalloc = next[domain];
        ours = (allocator){NULL, small_malloc, small_calloc, small_realloc, pymalloc.free};
    }
    set_allocator(domain, ours);
    in_chain[domain] = ours.malloc;
}

void vp_hook_python(void) {
    const vp_cpython *python = vp_heap_python();
    if (!python || !vp_cpython_is_loaded(python))
        return;
    const char *name = api.allocator_name ? api.allocator_name() : NULL;
    bool is_pymalloc = name && !strcmp(name, "pymalloc") && vp_malloc_is_hooked();
    /* The raw domain is malloc, except that without a GIL it may be mimalloc. */
    for (int domain = OBJECT; domain >= (python->build.free_threaded ? RAW : MEM); domain--)
        if (!in_chain[domain])
            hook_domain(domain, is_pymalloc);
    vp_find_free_lists(python);
    if (is_in_arena_chain)
        return;
    api.get_arena_allocator(&next_arenas);
    atomic_thread_fence(memory_order_release);
    api.set_arena_allocator(&(arena_allocator){next_arenas.context, allocate_arena, free_arena});
    is_in_arena_chain = true;
}

void vp_unhook_python(void) {
    if (!is_in_arena_chain || !vp_cpython_is_loaded(vp_heap_python()))
        return;
    vp_open_free_lists();
    for (int domain = 0; domain < DOMAINS; domain++)
        if (in_chain[domain] && get_allocator(domain).malloc == in_chain[domain]) {
            set_allocator(domain, next[domain]);
            in_chain[domain] = NULL;
        }
    arena_allocator top;
    api.get_arena_allocator(&top);
    if (top.allocate == allocate_arena) {
        api.set_arena_allocator(&next_arenas);
        is_in_arena_chain = false;
    }
}

#define FIND(member, name) (api.member = (__typeof__(api.member))vp_cpython_function(python, name))

bool vp_find_python_allocators(vp_cpython *python, bool has_allocators) {
    atomic_store(&found_python, python);
    FIND(allocator_name, "_PyMem_GetCurrentAllocatorName");
    bool found = FIND(is_initialized, "Py_IsInitialized") &&
                 FIND(get_allocator, "PyMem_GetAllocator") &&
                 FIND(set_allocator, "PyMem_SetAllocator") &&
                 FIND(get_arena_allocator, "PyObject_GetArenaAllocator") &&
                 FIND(set_arena_allocator, "PyObject_SetArenaAllocator") &&
                 FIND(own_state, "PyGILState_GetThisThreadState") &&
                 FIND(current_state, python->build.minor >= 13 ? "PyThreadState_GetUnchecked"
                                                               : "_PyThreadState_UncheckedGet");
    if (found && (has_allocators || api.is_initialized()))
        atomic_store(&own, python);
    return vp_heap_python();
}
