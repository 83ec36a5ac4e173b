/* For the platforms on which the heap cannot be sampled. */
#include "recorder/heap.h"

bool vp_heap_check_flags(unsigned flags, vp_error *error) {
    return !(flags & VMPROF_HEAP) || vp_fail(error, "the heap can be sampled only on Linux");
}

void vp_heap_begin(const vp_block_table *inherited) {
    (void)inherited;
}

const vp_block_table *vp_heap_end(void) {
    return NULL;
}

void vp_heap_meet_cpython(vp_cpython *python, bool has_allocators) {
    (void)python, (void)has_allocators;
}

void vp_heap_freeze(void) {}

void vp_heap_freeze_with_holders(void) {}

void vp_heap_ask_for_holders(void) {}

void vmprof_allocated(const void *block, size_t size) {
    (void)block, (void)size;
}

void vmprof_freed(const void *block) {
    (void)block;
}
