/* CPython keeps dead tuples, floats and the like in free lists, and reuses them with no call to its
 * allocator. So a line that keeps such objects takes those that another line has just dropped, and
 * it is the other line that has to allocate. That matters only while more and more blocks of
 * one size are kept, so the lists for that size are closed meanwhile. */
#pragma once

#include "walk/cpython/cpython.h"

/* Has the main thread look for the lists soon. It does nothing the second time. */
void vp_find_free_lists(const vp_cpython *python);

enum { VP_FREE_LIST_CLASSES = 16 };
/* 0 for a size that no list serves. */
static inline unsigned vp_free_list_class(size_t size) {
    enum { ALIGNMENT = 16 };
    size_t size_class = (size + ALIGNMENT - 1) / ALIGNMENT;
    return size_class < VP_FREE_LIST_CLASSES ? (unsigned)size_class : 0;
}

/* The thread has counted down to a block of Python's. So many samples of its class are live. */
void vp_adjust_free_lists(unsigned size_class, uint64_t live_samples);
void vp_open_free_lists(void);
