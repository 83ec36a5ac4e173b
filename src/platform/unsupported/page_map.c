#include "platform/page_map.h"

int vp_page_map_open_own(void) {
    return -1;
}

bool vp_page_map_count(int page_map, uintptr_t start, uintptr_t end, uint64_t *resident_bytes) {
    (void)page_map, (void)start, (void)end;
    *resident_bytes = 0;
    return false;
}

void vp_page_map_close(int page_map) {
    (void)page_map;
}
