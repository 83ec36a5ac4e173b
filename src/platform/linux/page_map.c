#include "platform/page_map.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/compiler.h"

int vp_page_map_open_own(void) {
    return open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
}

/* The file has a word for each page, whose top bit says that it is present. */
bool vp_page_map_count(int page_map, uintptr_t start, uintptr_t end, uint64_t *resident_bytes) {
    enum { PART_PAGES = 2048, MOST_PARTS = 1024, PRESENT_BIT = 63 };
    uint64_t words[PART_PAGES], page_size = (uint64_t)getpagesize(), present = 0;
    uint64_t first = start / page_size, count = (end + page_size - 1) / page_size - first;
    uint64_t stride = VP_MAX((count + MOST_PARTS - 1) / MOST_PARTS, (uint64_t)PART_PAGES);
    for (uint64_t done = 0; done < count; done += stride) {
        uint64_t covered = VP_MIN(stride, count - done), found = 0;
        size_t pages = (size_t)VP_MIN(covered, (uint64_t)PART_PAGES);
        if (pread(page_map, words, pages * sizeof *words,
                  (off_t)((first + done) * sizeof *words)) != (ssize_t)(pages * sizeof *words))
            return false;
        for (size_t i = 0; i < pages; i++)
            found += words[i] >> PRESENT_BIT;
        present += found * covered / pages;
    }
    *resident_bytes = present * page_size;
    return true;
}

void vp_page_map_close(int page_map) {
    close(page_map);
}
