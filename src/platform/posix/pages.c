#include <sys/mman.h>
#include <unistd.h>

#include "conventions.h"
#include "platform/system.h"

void *vp_pages_map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | VP_MAP_SPARSE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void vp_pages_unmap(void *pages, size_t size) {
    if (pages)
        munmap(pages, size);
}

unsigned vp_processor_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}
