/* Runs in the signal handler. */
#include "platform/memory.h"

#include "base/compiler.h"

/* A page has a set of slots to choose from. If it is in none, it takes one that was not used of
 * late. With fewer to choose from, the pages that every task leads to push one another out. */
static size_t slot_for(vp_memory_reader *memory, uintptr_t page) {
    enum { WAYS = 8, ALL_WAYS = (1 << WAYS) - 1 };
    size_t set = page / VP_PAGE % VP_COUNT(memory->used), way = 0;
    const uintptr_t *pages = &memory->pages[set * WAYS];
    while (way < WAYS && pages[way] != page)
        way++;
    if (way == WAYS)
        for (way = 0; memory->used[set] >> way & 1;)
            way++;
    unsigned used = memory->used[set] | 1U << way;
    memory->used[set] = (uint8_t)(used == ALL_WAYS ? 1U << way : used);
    return set * WAYS + way;
}

static bool copy_page(vp_memory_source *source, void *into, uintptr_t page) {
    return source ? source->copy(source, into, page, VP_PAGE) : vp_memory_copy(into, page, VP_PAGE);
}

static const uint8_t *open_page(vp_memory_reader *memory, uintptr_t page) {
    if (!page)
        return NULL;
    size_t slot = slot_for(memory, page);
    if (memory->pages[slot] != page) {
        memory->pages[slot] = 0;
        if (memory->copies ? !copy_page(memory->source, memory->copies[slot], page)
                           : !vp_memory_probe(page))
            return NULL;
        memory->pages[slot] = page;
    }
    return memory->copies ? memory->copies[slot] : (const uint8_t *)page;
}

bool vp_memory_read_pages(vp_memory_reader *memory, uintptr_t address, void *into, size_t size) {
    for (uint8_t *next = into; size;) {
        size_t offset = address % VP_PAGE;
        size_t part = VP_MIN(size, VP_PAGE - offset);
        const uint8_t *page = open_page(memory, address - offset);
        if (!page)
            return false;
        memcpy(next, page + offset, part);
        next += part;
        address += part;
        size -= part;
    }
    return true;
}
