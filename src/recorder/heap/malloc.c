#include "recorder/heap/malloc.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "recorder/heap/python.h"
#include "recorder/heap/sampling.h"
#include "recorder/hooks/imports.h"
#include "recorder/session.h"

/* None of these functions takes more than three words, so one type serves for a whole family. */
typedef void *allocator(size_t first, size_t second, size_t third);
typedef void *reallocator(void *block, size_t size, size_t flags);
typedef void deallocator(void *block, size_t second, size_t third);

/* With the size of the block. The C library may build one of these on malloc. */
#define ALLOCATORS(X)                                                                              \
    X(calloc, first *second)                                                                       \
    X(aligned_alloc, second)                                                                       \
    X(memalign, second)                                                                            \
    X(valloc, first)                                                                               \
    X(pvalloc, first)

/* Each takes the size first. The C++ library's `new` calls malloc, so these and the next are hooked
 * only where malloc's own library has them, as jemalloc and tcmalloc do. */
#define OWN_ALLOCATORS(X)                                                                          \
    X(malloc)                                                                                      \
    X(mallocx)                                                                                     \
    X(_Znwm)                                                                                       \
    X(_Znam)                                                                                       \
    X(_ZnwmRKSt9nothrow_t)                                                                         \
    X(_ZnamRKSt9nothrow_t)                                                                         \
    X(_ZnwmSt11align_val_t)                                                                        \
    X(_ZnamSt11align_val_t)                                                                        \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t)                                                          \
    X(_ZnamSt11align_val_tRKSt9nothrow_t)

#define REALLOCATORS(X) X(realloc) X(rallocx)

#define DEALLOCATORS(X)                                                                            \
    X(free)                                                                                        \
    X(free_sized)                                                                                  \
    X(free_aligned_sized)                                                                          \
    X(dallocx)                                                                                     \
    X(sdallocx)                                                                                    \
    X(_ZdlPv)                                                                                      \
    X(_ZdaPv)                                                                                      \
    X(_ZdlPvm)                                                                                     \
    X(_ZdaPvm)                                                                                     \
    X(_ZdlPvRKSt9nothrow_t)                                                                        \
    X(_ZdaPvRKSt9nothrow_t)                                                                        \
    X(_ZdlPvSt11align_val_t)                                                                       \
    X(_ZdaPvSt11align_val_t)                                                                       \
    X(_ZdlPvmSt11align_val_t)                                                                      \
    X(_ZdaPvmSt11align_val_t)                                                                      \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                         \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

/* If a new block has the address of a sampled one, that was freed through a pointer to free() that
 * we never saw. So such frees are noticed late, but are not taken for leaks. */
static VP_NOINLINE void *look_closer(void *block, size_t size, uintptr_t caller) {
    vp_forget_block(block);
    return vp_consider_block(block, size, VP_BLOCK_MALLOC, caller);
}

static VP_ALWAYS_INLINE void *count(void *block, size_t size, uintptr_t caller) {
    return !vp_may_be_sampled(block) && vp_count_down(size, VP_LARGE_BLOCK - 1)
               ? block
               : look_closer(block, size, caller);
}

/* An exception may pass through these, so they leave nothing to undo. */
#define DEFINE_OWN_ALLOCATOR(name)                                                                 \
    static allocator *next_##name;                                                                 \
    static void *hook_##name(size_t first, size_t second, size_t third) {                          \
        return count(next_##name(first, second, third), first, VP_CALLER);                         \
    }
OWN_ALLOCATORS(DEFINE_OWN_ALLOCATOR)

#define DEFINE_ALLOCATOR(name, size)                                                               \
    static allocator *next_##name;                                                                 \
    static void *hook_##name(size_t first, size_t second, size_t third) {                          \
        return count(VP_UNCOUNTED(next_##name(first, second, third)), size, VP_CALLER);            \
    }
ALLOCATORS(DEFINE_ALLOCATOR)

#define DEFINE_REALLOCATOR(name)                                                                   \
    static reallocator *next_##name;                                                               \
    static void *hook_##name(void *block, size_t size, size_t flags) {                             \
        return count(VP_RESIZED(block, size, next_##name(block, size, flags)), size, VP_CALLER);   \
    }
REALLOCATORS(DEFINE_REALLOCATOR)

static VP_NOINLINE void forget_and_free(void *block, size_t second, size_t third, deallocator *next,
                                        uintptr_t caller) {
    vp_forget_key((uintptr_t)block, caller);
    next(block, second, third);
}

#define DEFINE_DEALLOCATOR(name)                                                                   \
    static deallocator *next_##name;                                                               \
    static void hook_##name(void *block, size_t second, size_t third) {                            \
        if (vp_may_be_sampled(block))                                                              \
            forget_and_free(block, second, third, next_##name, VP_CALLER);                         \
        else                                                                                       \
            next_##name(block, second, third);                                                     \
    }
DEALLOCATORS(DEFINE_DEALLOCATOR)

static int (*next_posix_memalign)(void **, size_t, size_t);

static int hook_posix_memalign(void **block, size_t alignment, size_t size) {
    int64_t countdown = vp_suspend_counting();
    int failure = next_posix_memalign(block, alignment, size);
    vp_resume_counting(countdown);
    if (!failure)
        count(*block, size, VP_CALLER);
    return failure;
}

/* ---- Mappings. The collector watches how much of each is resident. ---- */

static void *(*next_mmap)(void *, size_t, int, int, int, off_t);
static int (*next_munmap)(void *, size_t);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);
static atomic_bool has_mapped;

bool vp_has_mapped(void) {
    return atomic_load(&has_mapped);
}

static void *hook_mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    void *start = next_mmap(hint, size, protection, flags, fd, offset);
    if (start == MAP_FAILED || !(flags & MAP_ANONYMOUS) || vp_counting_is_suspended())
        return start;
    /* Allocators map more than they need, and so ask for no swap to be set aside. */
    bool is_pool = flags & MAP_NORESERVE;
    /* Python's blocks are counted one by one. These are mimalloc's pools, and the first arenas. */
    if (vp_is_in_python(VP_CALLER) && (is_pool || hint || !vp_heap_python()))
        return start;
    atomic_store(&has_mapped, true);
    vp_block_kind kind = flags & MAP_FIXED ? VP_BLOCK_FIXED_MAPPING
                         : is_pool         ? VP_BLOCK_POOL
                                           : VP_BLOCK_MAPPING;
    return vp_consider_block(start, size, kind, VP_CALLER);
}

/* A mapping can come and go between two of the collector's looks, so it gets a last one here. */
static uint64_t resident_bytes_in(char *start, size_t size) {
    const size_t largest = (size_t)16 << 30;
    unsigned char pages[512];
    size_t page_size = (size_t)getpagesize(), step = sizeof pages * page_size, resident = 0;
    /* A seccomp filter may kill its process for mincore(). */
    if (size > largest || vp_libc.prctl(PR_GET_SECCOMP, 0, 0, 0, 0))
        return 0;
    for (size_t done = 0; done < size; done += step) {
        size_t part = VP_MIN(step, size - done);
        if (mincore(start + done, part, pages))
            break;
        for (size_t i = 0; i * page_size < part; i++)
            resident += pages[i] & 1;
    }
    return resident * page_size;
}

/* Gives whether a sampled mapping began there. */
static bool before_unmapping(void *start, size_t size) {
    if (!atomic_load(&vp_heap_is_on) || !vp_has_mapped() || vp_counting_is_suspended())
        return false;
    int saved_errno = errno;
    uintptr_t key = (uintptr_t)start | VP_MAPPING_KEY;
    bool is_sampled = vp_blocks_have(key);
    vp_forget_key(key, 0);
    vp_send_heap_event(
        VP_MESSAGE_UNMAP,
        (vp_heap_event_message){.address = (uintptr_t)start,
                                .size = size,
                                .resident_bytes = is_sampled ? resident_bytes_in(start, size) : 0});
    errno = saved_errno;
    return is_sampled;
}

static int hook_munmap(void *start, size_t size) {
    before_unmapping(start, size);
    return next_munmap(start, size);
}

static void *hook_mremap(void *old, size_t old_size, size_t size, int flags, void *wanted) {
    bool is_anonymous = before_unmapping(old, old_size);
    void *start = next_mremap(old, old_size, size, flags, wanted);
    if (is_anonymous)
        vp_consider_block(start == MAP_FAILED ? old : start, start == MAP_FAILED ? old_size : size,
                          VP_BLOCK_MAPPING, VP_CALLER);
    return start;
}

/* ---- Finding the originals ---- */

#define ROW(name) {#name, (void *)hook_##name, (void **)&next_##name},
#define SIZED_ROW(name, size) ROW(name)
enum { MAPPING_HOOKS = 4 };
static const vp_hook hooks[] = {{"mmap64", (void *)hook_mmap, (void **)&next_mmap},
                                ROW(mmap) ROW(munmap) ROW(mremap) OWN_ALLOCATORS(ROW)
                                    ALLOCATORS(SIZED_ROW) ROW(posix_memalign) REALLOCATORS(ROW)
                                        DEALLOCATORS(ROW){0}};

typedef struct {
    bool is_past_program, has_malloc, is_defined[VP_COUNT(hooks)];
    uintptr_t allocator; /* an address in the library that has replaced malloc, or 0 */
} search;

/* The first definition of a function is the one that the loader gives to everyone. */
static int find_originals(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    search *found = context;
    vp_loaded_image image;
    vp_memory_reader *memory = &VP_TRUSTING_READER;
    bool is_program = !found->is_past_program;
    found->is_past_program = true;
    if (!vp_loaded_image_from_elf(&image, memory, info->dlpi_addr, (uintptr_t)info->dlpi_phdr,
                                  info->dlpi_phnum, ""))
        return 0;
    bool is_libc = vp_loaded_image_symbol(&image, memory, "__libc_start_main");
    bool provides_malloc = !found->has_malloc && vp_loaded_image_symbol(&image, memory, "malloc");
    found->has_malloc |= provides_malloc;
    /* A program that has its own malloc calls that unseen, so only what it maps can be counted. */
    bool is_allocator = provides_malloc && !is_program;
    if (is_allocator && !is_libc)
        found->allocator = image.low;
    /* A function that was replaced apart from malloc, as `new` often is, is left alone. */
    for (size_t i = 0; hooks[i].name; i++) {
        uintptr_t address =
            found->is_defined[i] ? 0 : vp_loaded_image_symbol(&image, memory, hooks[i].name);
        found->is_defined[i] |= address != 0;
        if (!*hooks[i].original && (is_allocator || i < MAPPING_HOOKS))
            *hooks[i].original = (void *)address;
    }
    return is_libc;
}

static atomic_bool is_hooked;

bool vp_malloc_is_hooked(void) {
    return next_malloc;
}

void vp_hook_allocators(bool goes_on) {
    static search found;
    atomic_store(&has_mapped, goes_on);
    if (atomic_exchange(&is_hooked, true))
        return;
    vp_lock_take(&vp_loader_lock);
    if (!found.is_past_program)
        dl_iterate_phdr(find_originals, &found);
    vp_imports_hook_allocators(hooks, found.allocator);
    vp_lock_release(&vp_loader_lock);
}

void vp_unhook_allocators(void) {
    if (!atomic_exchange(&is_hooked, false))
        return;
    vp_lock_take(&vp_loader_lock);
    vp_imports_unhook_allocators();
    vp_lock_release(&vp_loader_lock);
}

/* ---- Programs that look these functions up, as ctypes and cffi do ---- */

static const vp_hook *hook_named(const char *name) {
    const vp_hook *row = hooks;
    while (row->name && strcmp(row->name, name) != 0)
        row++;
    return row->name && *row->original ? row : NULL;
}

static void *look_up(void *handle, const char *name) {
    void *function = vp_libc.dlsym(handle, name);
    const vp_hook *row = hook_named(name);
    return function == *row->original ? row->hook : function;
}

/* Whoever asks for the next definition is part of the allocator, and dlsym() has to see who. */
void *vp_heap_dlsym_for(const void *handle, const char *name) {
    return atomic_load(&is_hooked) && handle != RTLD_NEXT && name && hook_named(name)
               ? (void *)look_up
               : NULL;
}
