/* Hooks for malloc and its kin, C++'s new, and mmap, whoever provides them. */
#pragma once

#include <stdbool.h>

/* These need the session's lock, and take the loader's. A recording that `goes_on` may have
 * mappings already. */
void vp_hook_allocators(bool goes_on);
void vp_unhook_allocators(void);

/* False in a program that has a malloc of its own. */
bool vp_malloc_is_hooked(void);
/* Whether the collector may be following a mapping. */
bool vp_has_mapped(void);
