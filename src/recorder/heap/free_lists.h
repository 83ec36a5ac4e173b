/* CPython keeps dead tuples, floats and the like in free lists, and reuses them with no call to its
 * allocator. So a line that keeps such objects takes those that another line has just dropped, and
 * it is the other line that has to allocate. While the heap grows, the lists are therefore closed.
 */
#pragma once

#include "walk/cpython/cpython.h"

/* Has the main thread look for the lists soon. It does nothing the second time. */
void vp_find_free_lists(const vp_cpython *python);
/* The thread has counted down to a block of Python's. */
void vp_adjust_free_lists(size_t size);
void vp_open_free_lists(void);
