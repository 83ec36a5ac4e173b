#include <sys/mman.h>
#include <sys/resource.h>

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

bool vp_address_space_is_limited(void) {
    const rlim_t plenty = (rlim_t)4 << 30; /* of which we take under half a percent */
    struct rlimit all, data;
    return getrlimit(RLIMIT_AS, &all) || getrlimit(RLIMIT_DATA, &data) || all.rlim_cur < plenty ||
           data.rlim_cur < plenty;
}
