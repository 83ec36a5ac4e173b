/* Which of a process's pages are resident. Only Linux can tell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* This process's; -1 if it cannot be opened. */
int vp_page_map_open_own(void);
/* Of a very large range, it reads evenly spaced parts. False if it cannot be read. */
bool vp_page_map_count(int page_map, uintptr_t start, uintptr_t end, uint64_t *resident_bytes);
void vp_page_map_close(int page_map);
