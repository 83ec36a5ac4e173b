/* Reading memory that may not be there, without ever faulting. All safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The granule of proof. Real pages are a multiple of it. */
enum { VP_PAGE = 4096 };

/* Asks the kernel whether the page at `address` can be read right now. */
bool vp_memory_probe(uintptr_t address);
/* Copies through the kernel, so it is safe even if another thread unmaps the source meanwhile. */
bool vp_memory_copy(void *into, uintptr_t address, size_t size);

enum { VP_CACHED_PAGES = 64 };

/* The memory of another process. A copy fails where it is not mapped. */
typedef struct vp_memory_source vp_memory_source;
struct vp_memory_source {
    bool (*copy)(vp_memory_source *self, void *into, uintptr_t address, size_t size);
    struct vp_mapping_table *modules; /* the unwinder's; NULL if it has none */
};

/* One thread's memory, for the length of one sample. */
typedef struct {
    /* Known to stay readable: the thread's own stack. */
    uintptr_t low, high;
    /* NULL when the thread is stopped under us: a page that was probed once is then read in place.
     * Otherwise it may wake at any time, and pages are copied here, VP_CACHED_PAGES of them. */
    uint8_t (*copies)[VP_PAGE];
    vp_memory_source *source;          /* where copies come from; NULL for this process */
    uintptr_t pages[VP_CACHED_PAGES];  /* probed or copied; zeroed before each sample */
    uint8_t used[VP_CACHED_PAGES / 8]; /* a bit for each of them that was used of late */
} vp_memory_reader;

bool vp_memory_read_pages(vp_memory_reader *memory, uintptr_t address, void *into, size_t size);

static inline bool vp_memory_read(vp_memory_reader *memory, uintptr_t address, void *into,
                                  size_t size) {
    if (address < memory->low || address >= memory->high || size > memory->high - address)
        return vp_memory_read_pages(memory, address, into, size);
    memcpy(into, (const void *)address, size);
    return true;
}
