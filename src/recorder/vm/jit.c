#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "platform/vm_lock.h"
#include "recorder/result.h"
#include "recorder/vm/agents.h"
#include "recorder/vm/registry.h"
#include "walk/native/modules.h"

enum { MAX_BLOCK_SIZE = 1 << 30, MAX_TABLE = 1 << 24 };

static vmprof_result refuse_memory(void) {
    return vp_refuse(VMPROF_NO_MEMORY, "out of memory for JIT code");
}

static uintptr_t first_granule(const vp_jit_block *block) {
    return block->start >> VP_GRANULE_BITS;
}

static uintptr_t last_granule(const vp_jit_block *block) {
    return (block->end - 1) >> VP_GRANULE_BITS;
}

/* The link in `granule` to its first block that ends after `address`. NULL when memory ran out. */
static vp_jit_link *link_after(uintptr_t granule, uintptr_t address) {
    vp_jit_node *node = &vp_jit_root;
    for (int level = VP_JIT_LEVELS - 1; level > 0; level--) {
        vp_jit_link *down = vp_jit_link_in(node, granule, level);
        node = atomic_load(down);
        if (!node) {
            node = calloc(1, sizeof *node);
            if (!node)
                return NULL;
            atomic_store(down, node);
        }
    }
    vp_jit_link *link = vp_jit_link_in(node, granule, 0);
    for (vp_jit_block *block = atomic_load(link); block && block->end <= address;
         block = atomic_load(link))
        link = &block->next;
    return link;
}

static vmprof_result link_block(vp_jit_block *block) {
    vp_jit_block *following = NULL;
    for (uintptr_t granule = first_granule(block); granule <= last_granule(block); granule++) {
        vp_jit_link *link = link_after(granule, block->start);
        if (!link)
            return refuse_memory();
        following = atomic_load(link);
        if (following && following->start < block->end)
            return vp_refuse(VMPROF_INVALID,
                             "JIT code at 0x%" PRIxPTR " overlaps the block at 0x%" PRIxPTR,
                             block->start, following->start);
    }
    atomic_init(&block->next, following);
    for (uintptr_t granule = first_granule(block); granule <= last_granule(block); granule++)
        atomic_store_explicit(link_after(granule, block->start), block, memory_order_release);
    return VMPROF_OK;
}

/* The block keeps its own link, so a handler that stands on it still finds the next one. */
static void unlink_block(vp_jit_block *block) {
    uintptr_t last = last_granule(block);
    for (uintptr_t granule = first_granule(block); granule <= last; granule++)
        atomic_store_explicit(link_after(granule, block->start),
                              granule == last ? atomic_load(&block->next) : NULL,
                              memory_order_release);
}

static vmprof_result copy_spans(vp_jit_block *block, const vmprof_jit_code *given) {
    const vp_jit_span *caller = NULL;
    for (size_t i = 0; i < given->span_count; i++) {
        vmprof_jit_span span = given->spans[i];
        if (span.start > span.end || span.end > given->size)
            return vp_refuse(VMPROF_INVALID, "JIT span %zu is not inside its block", i);
        if (span.start == span.end)
            continue; /* a line that needed no instruction */
        if (caller && span.start < caller->given.start)
            return vp_refuse(VMPROF_INVALID, "JIT span %zu starts before the previous one", i);
        while (caller && caller->given.end <= span.start)
            caller = caller->caller;
        if (caller && span.end > caller->given.end)
            return vp_refuse(VMPROF_INVALID, "JIT span %zu partly overlaps an earlier one", i);
        if (caller && caller->depth == VMPROF_MAX_INLINING)
            return vp_refuse(VMPROF_INVALID, "JIT span %zu is nested more than %d deep", i,
                             VMPROF_MAX_INLINING);
        if (!vp_registry_is_live(span.code))
            return vp_refuse(VMPROF_INVALID, "the code of JIT span %zu is not registered", i);
        block->spans[block->span_count] =
            (vp_jit_span){span, caller, caller ? caller->depth + 1 : 1};
        caller = &block->spans[block->span_count++];
    }
    return VMPROF_OK;
}

static vmprof_result copy_rules(vp_jit_block *block, const vmprof_jit_code *given) {
    vmprof_jit_rule *rules = (vmprof_jit_rule *)vp_jit_rules(block);
    for (size_t i = 0; i < given->rule_count; i++) {
        rules[i] = given->rules[i];
        if (rules[i].frame_size % sizeof(void *) && rules[i].frame_size != VMPROF_JIT_NO_FRAME)
            return vp_refuse(VMPROF_INVALID, "the frame size of JIT rule %zu is not in whole words",
                             i);
        if (rules[i].offset > given->size ||
            (i ? rules[i].offset < rules[i - 1].offset : rules[i].offset != 0))
            return vp_refuse(VMPROF_INVALID,
                             "JIT rule %zu is misplaced: offsets rise from 0 to the block's size",
                             i);
    }
    block->rule_count = (uint32_t)given->rule_count;
    return VMPROF_OK;
}

static vmprof_result add_block(vp_jit_block *block, const vmprof_jit_code *given) {
    if (!vp_registry_is_live(given->code))
        return vp_refuse(VMPROF_INVALID, "the code of a JIT block is not registered");
    vmprof_result result = copy_spans(block, given);
    if (result == VMPROF_OK)
        result = copy_rules(block, given);
    return result == VMPROF_OK ? link_block(block) : result;
}

vmprof_result vmprof_jit_add(const vmprof_jit_code *given) {
    uintptr_t start = given ? (uintptr_t)given->start : 0;
    if (!start || !given->size || given->size > MAX_BLOCK_SIZE || start + given->size < start)
        return vp_refuse(VMPROF_INVALID, "JIT code needs an address, and a size of up to 1 GiB");
    if (given->span_count > (given->spans ? MAX_TABLE : 0) ||
        given->rule_count > (given->rules ? MAX_TABLE : 0))
        return vp_refuse(VMPROF_INVALID, "a table of JIT code is null, or has over %d rows",
                         MAX_TABLE);
    vp_jit_block *block = malloc(sizeof *block + given->span_count * sizeof(vp_jit_span) +
                                 given->rule_count * sizeof(vmprof_jit_rule));
    if (!block)
        return refuse_memory();
    *block = (vp_jit_block){.start = start, .end = start + given->size, .code = given->code};

    if (!vp_jit_is_used()) {
        vp_modules_refresh(); /* a traceback walks through native frames, and cannot do this */
        atomic_store(&vp_jit_used, true);
    }
    vp_vm_lock();
    vmprof_result result = add_block(block, given);
    if (result == VMPROF_OK)
        result = vp_agents_add(block); /* NOLINT(clang-analyzer-unix.Malloc): a link holds it */
    else
        free(block);
    vp_vm_unlock();
    return result;
}

vmprof_result vmprof_jit_remove(const void *start) {
    vp_vm_lock();
    vp_jit_block *block = vp_jit_block_at((uintptr_t)start);
    vmprof_result result;
    if (block && block->start == (uintptr_t)start) {
        unlink_block(block);
        result = vp_agents_remove(block);
        vp_vm_retire(free, block);
    } else {
        result = vp_refuse(VMPROF_INVALID, "no JIT code starts at %p", start);
    }
    vp_vm_unlock();
    return result;
}

bool vp_jit_resolve(uintptr_t address, vmprof_native_info *info) {
    vp_jit_frame chain[VMPROF_MAX_INLINING];
    uint32_t frame_size;
    vmprof_code_info code = {.name = "", .file = ""};
    vp_vm_lock();
    size_t count = vp_jit_find(address, chain, VP_COUNT(chain), &frame_size);
    if (count) {
        vp_registry_get(chain[count - 1].code, &code);
        snprintf(info->name, sizeof info->name, "%s", code.name);
        snprintf(info->file, sizeof info->file, "%s", code.file);
        info->line = chain[count - 1].position;
        info->module = "[jit]";
    }
    vp_vm_unlock();
    return count != 0;
}
