/* Hooks CPython's allocators. Each hook keeps the context of the allocator under it, so a thread
 * that allocates while they are being changed cannot pair a function with the wrong context. */
#include "recorder/heap/python.h"

#include "recorder/cpython.h"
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

static uintptr_t word_at(uintptr_t object, int32_t offset) {
    return object ? *(const uintptr_t *)(object + (uintptr_t)offset) : 0;
}

uintptr_t vp_python_instruction(void) {
    const vp_cpython *python = vp_heap_python();
    uintptr_t state = python && atomic_load(&python->is_checked) ? vp_python_thread_state() : 0;
    if (!state)
        return 0;
    const vp_py_layout *at = &python->layout;
    uintptr_t frame = at->thread.frame
                          ? word_at(state, at->thread.frame)
                          : word_at(word_at(state, at->thread.record), at->record.frame);
    return vp_hash(word_at(frame, at->frame.code)) +
           (uint32_t)word_at(frame, at->frame.instruction);
}

/* ---- The hooks ---- */

/* pymalloc passes on to malloc all that is larger. */
enum { LARGEST_SMALL_BLOCK = 512 };

static VP_ALWAYS_INLINE void *count(void *block, size_t size, uintptr_t caller) {
    return vp_count_down(size, VP_LARGE_BLOCK - 1)
               ? block
               : vp_consider_block(block, size, VP_BLOCK_PYTHON, caller);
}

static VP_NOINLINE void *allocate(void *context, size_t size, const allocator *from,
                                  uintptr_t caller) {
    int64_t countdown = vp_suspend_counting();
    void *block = from->malloc(context, size);
    vp_resume_counting(countdown);
    return count(block, size, caller);
}

static VP_NOINLINE void forget_and_free(void *context, void *block, const allocator *from) {
    vp_forget_key((uintptr_t)block, 0);
    from->free(context, block);
}

/* The first and the last run for nearly every object, and mostly end in a jump. */
#define DEFINE_HOOKS(domain)                                                                       \
    static void *quick_malloc_##domain(void *context, size_t size) {                               \
        if (vp_count_down(size, LARGEST_SMALL_BLOCK))                                              \
            return next[domain].malloc(context, size);                                             \
        return allocate(context, size, &next[domain], VP_CALLER);                                  \
    }                                                                                              \
    static void *malloc_##domain(void *context, size_t size) {                                     \
        return allocate(context, size, &next[domain], VP_CALLER);                                  \
    }                                                                                              \
    static void *calloc_##domain(void *context, size_t number, size_t size) {                      \
        int64_t countdown = vp_suspend_counting();                                                 \
        void *block = next[domain].calloc(context, number, size);                                  \
        vp_resume_counting(countdown);                                                             \
        return count(block, number * size, VP_CALLER);                                             \
    }                                                                                              \
    static void *realloc_##domain(void *context, void *block, size_t size) {                       \
        vp_forget_block(block);                                                                    \
        int64_t countdown = vp_suspend_counting();                                                 \
        block = next[domain].realloc(context, block, size);                                        \
        vp_resume_counting(countdown);                                                             \
        return count(block, size, VP_CALLER);                                                      \
    }                                                                                              \
    static void free_##domain(void *context, void *block) {                                        \
        if (__builtin_expect(vp_may_be_sampled(block), 0))                                         \
            forget_and_free(context, block, &next[domain]);                                        \
        else                                                                                       \
            next[domain].free(context, block);                                                     \
    }
DEFINE_HOOKS(RAW)
DEFINE_HOOKS(MEM)
DEFINE_HOOKS(OBJECT)

#define HOOKS(domain, malloc)                                                                      \
    {NULL, malloc##_##domain, calloc_##domain, realloc_##domain, free_##domain}
static const allocator hooks[2][DOMAINS] = {
    {HOOKS(RAW, malloc), HOOKS(MEM, malloc), HOOKS(OBJECT, malloc)},
    {HOOKS(RAW, quick_malloc), HOOKS(MEM, quick_malloc), HOOKS(OBJECT, quick_malloc)}};

/* An arena is not counted, since the objects in it are. */
static void *allocate_arena(void *context, size_t size) {
    int64_t countdown = vp_suspend_counting();
    void *arena = next_arenas.allocate(context, size);
    vp_resume_counting(countdown);
    return arena;
}

static void free_arena(void *context, void *arena, size_t size) {
    int64_t countdown = vp_suspend_counting();
    next_arenas.free(context, arena, size);
    vp_resume_counting(countdown);
}

/* ---- Putting them in and taking them out ---- */

/* Whether ours are in the chain. One that someone has wrapped stays there, and merely passes calls
 * on until the next recording. */
static bool is_in_chain[DOMAINS], is_in_arena_chain;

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

static void hook_domain(int domain) {
    next[domain] = get_allocator(domain);
    /* Only of pymalloc and mimalloc do we know that they serve small blocks without malloc. */
    bool is_quick = !next[domain].context && next[domain].malloc != get_allocator(RAW).malloc &&
                    vp_is_in_python((uintptr_t)next[domain].malloc);
    allocator ours = hooks[is_quick][domain];
    ours.context = next[domain].context;
    set_allocator(domain, ours);
    is_in_chain[domain] = true;
}

void vp_hook_python(void) {
    const vp_cpython *python = vp_heap_python();
    if (!python || !vp_cpython_is_loaded(python))
        return;
    /* The raw domain is malloc, except that without a GIL it may be mimalloc. */
    for (int domain = OBJECT; domain >= (python->build.free_threaded ? RAW : MEM); domain--)
        if (!is_in_chain[domain])
            hook_domain(domain);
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
    for (int domain = 0; domain < DOMAINS; domain++)
        if (is_in_chain[domain] && get_allocator(domain).free == hooks[0][domain].free) {
            set_allocator(domain, next[domain]);
            is_in_chain[domain] = false;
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
