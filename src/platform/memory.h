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

enum { VP_VIEW_PAGES = 64 };

/* One thread's memory, for the length of one sample. */
typedef struct {
    /* Known to stay readable: the thread's own stack. */
    uintptr_t low, high;
    /* NULL when the thread is stopped under us: a page that was probed once is then read in place.
     * Otherwise it may wake at any time, and pages are copied here, VP_VIEW_PAGES of them. */
    uint8_t (*copies)[VP_PAGE];
    uintptr_t pages[VP_VIEW_PAGES];  /* probed or copied; zeroed before each sample */
    uint8_t used[VP_VIEW_PAGES / 8]; /* a bit for each of them that was used of late */
} vp_view;

bool vp_view_read_pages(vp_view *view, uintptr_t address, void *into, size_t size);

static inline bool vp_view_read(vp_view *view, uintptr_t address, void *into, size_t size) {
    if (address < view->low || address >= view->high || size > view->high - address)
        return vp_view_read_pages(view, address, into, size);
    memcpy(into, (const void *)address, size);
    return true;
}
