/* Runs in the signal handler. */
#include "platform/memory.h"

#include "base/compiler.h"

/* A page has two slots to choose from, and takes the one that was not used last. */
static size_t slot_for(vp_view *view, uintptr_t page) {
    size_t pair = page / VP_PAGE % (VP_VIEW_PAGES / 2);
    size_t half = view->used_last >> pair & 1;
    if (view->pages[2 * pair + half] != page) {
        half ^= 1;
        view->used_last ^= 1U << pair;
    }
    return 2 * pair + half;
}

static const uint8_t *open_page(vp_view *view, uintptr_t page) {
    if (!page)
        return NULL;
    size_t slot = slot_for(view, page);
    if (view->pages[slot] != page) {
        view->pages[slot] = 0;
        if (view->copies ? !vp_memory_copy(view->copies[slot], page, VP_PAGE)
                         : !vp_memory_probe(page))
            return NULL;
        view->pages[slot] = page;
    }
    return view->copies ? view->copies[slot] : (const uint8_t *)page;
}

bool vp_view_read_pages(vp_view *view, uintptr_t address, void *into, size_t size) {
    for (uint8_t *next = into; size;) {
        size_t offset = address % VP_PAGE;
        size_t part = VP_MIN(size, VP_PAGE - offset);
        const uint8_t *page = open_page(view, address - offset);
        if (!page)
            return false;
        memcpy(next, page + offset, part);
        next += part;
        address += part;
        size -= part;
    }
    return true;
}
