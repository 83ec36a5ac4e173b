/* The blocks of generated code by address: written under the lock, and read without it.
 *
 * A tree like a page table leads from each granule of the address space to the first block that
 * touches it. Blocks that share a granule are chained in order of address. So the cost of an
 * operation does not depend on how many blocks there are. The tree's nodes are never freed. */
#pragma once

#include <stdatomic.h>

#include "recorder/vm/jit.h"

enum { VP_GRANULE_BITS = 9, VP_JIT_NODE_BITS = 11, VP_JIT_LEVELS = 5 };

/* In the last level it points to a vp_jit_block, and elsewhere to a vp_jit_node. */
typedef _Atomic(void *) vp_jit_link;

typedef struct {
    vp_jit_link links[1 << VP_JIT_NODE_BITS];
} vp_jit_node;

typedef struct vp_jit_span {
    vmprof_jit_span given;
    const struct vp_jit_span *caller;
    uint32_t depth; /* 1 if it has no caller */
} vp_jit_span;

typedef struct {
    uintptr_t start, end;
    vp_jit_link next; /* the following block, if it starts in the granule where this one ends */
    vmprof_code code;
    uint32_t span_count, rule_count;
    vp_jit_span spans[]; /* followed by the rules */
} vp_jit_block;

extern vp_jit_node vp_jit_root;

static inline vp_jit_link *vp_jit_link_in(vp_jit_node *node, uint64_t granule, int level) {
    return &node->links[granule >> level * VP_JIT_NODE_BITS & ((1 << VP_JIT_NODE_BITS) - 1)];
}

static inline const vmprof_jit_rule *vp_jit_rules(const vp_jit_block *block) {
    return (const vmprof_jit_rule *)(block->spans + block->span_count);
}

/* The block that holds `address`, or NULL. Safe in a signal handler. */
vp_jit_block *vp_jit_block_at(uintptr_t address);
/* The innermost span around `offset`, or NULL. Safe in a signal handler. */
const vp_jit_span *vp_jit_span_at(const vp_jit_block *block, uint32_t offset);
