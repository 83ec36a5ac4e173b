/* Runs in the signal handler. */
#include "recorder/vm/jit_map.h"

vp_jit_node vp_jit_root;
atomic_bool vp_jit_used;

vp_jit_block *vp_jit_block_at(uintptr_t address) {
    void *below = &vp_jit_root;
    for (int level = VP_JIT_LEVELS - 1; below && level >= 0; level--)
        below = atomic_load(vp_jit_link_in(below, address >> VP_GRANULE_BITS, level));
    vp_jit_block *block = below;
    while (block && block->end <= address)
        block = atomic_load(&block->next);
    return block && block->start <= address ? block : NULL;
}

const vp_jit_span *vp_jit_span_at(const vp_jit_block *block, uint32_t offset) {
    uint32_t started = 0;
    for (uint32_t limit = block->span_count; started < limit;) {
        uint32_t middle = (started + limit) / 2;
        if (block->spans[middle].given.start <= offset)
            started = middle + 1;
        else
            limit = middle;
    }
    const vp_jit_span *span = started ? &block->spans[started - 1] : NULL;
    while (span && span->given.end <= offset)
        span = span->caller;
    return span;
}

static uint32_t frame_size_at(const vp_jit_block *block, uint32_t offset) {
    const vmprof_jit_rule *rules = vp_jit_rules(block);
    uint32_t found = 0;
    for (uint32_t limit = block->rule_count; found + 1 < limit;) {
        uint32_t middle = (found + limit) / 2;
        if (rules[middle].offset <= offset)
            found = middle;
        else
            limit = middle;
    }
    return block->rule_count ? rules[found].frame_size : VMPROF_JIT_FRAME_POINTER;
}

size_t vp_jit_find(uintptr_t address, vp_jit_frame *chain, size_t capacity, uint32_t *frame_size) {
    const vp_jit_block *block = vp_jit_block_at(address);
    if (!block || !capacity)
        return 0;
    uint32_t offset = (uint32_t)(address - block->start);
    *frame_size = frame_size_at(block, offset);
    const vp_jit_span *span = vp_jit_span_at(block, offset);
    while (span && span->depth > capacity)
        span = span->caller;
    size_t count = span ? span->depth : 1;
    chain[0] = (vp_jit_frame){block->code, 0};
    for (; span; span = span->caller)
        chain[span->depth - 1] = (vp_jit_frame){span->given.code, span->given.line};
    return count;
}
