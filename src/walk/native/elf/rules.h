/* The usual ways out of a frame, in a few bytes each, and the cache of them that all threads
 * share. All safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "cpu_registers.h"

typedef enum { VP_RULE_FRAME, VP_RULE_SIGNAL, VP_RULE_ROOT, VP_RULE_LOST } vp_rule_kind;

/* What a rule was asked for. One address can have a different rule for each. */
enum {
    VP_FOR_RETURN = 1, /* a return address, not an interrupted instruction */
    VP_FOR_SP = 2,     /* a frame whose frame pointer is not known */
};

enum { VP_SLOT_SAME = 0, VP_SLOT_UNKNOWN = 1 };

typedef struct {
    uint64_t start : 48, length : 12; /* the code that it holds for */
    uint64_t purpose : 2, kind : 2;
    uint32_t file_address; /* of `start` */
    int32_t cfa_offset;
    uint16_t module;
    uint8_t cfa_register;
    bool permanent;            /* its module is */
    vp_slot slots[VP_TRACKED]; /* words from the CFA if negative, else one of VP_SLOT_ */
} vp_rule;

enum { VP_LONGEST_RULE = 4095, VP_RULE_WORDS = sizeof(vp_rule) / 8, VP_RULE_SET_BITS = 11 };

/* A sequence lock that nobody waits for: a busy entry is a miss, or is left alone. */
typedef struct {
    _Atomic uint64_t sequence, words[VP_RULE_WORDS];
} vp_cached_rule;

enum { VP_RULE_SETS = 1 << VP_RULE_SET_BITS };

static inline vp_cached_rule *vp_rule_set(vp_cached_rule (*cache)[2], uintptr_t key) {
    return cache[key * 0x9e3779b97f4a7c15ULL >> (64 - VP_RULE_SET_BITS)];
}

static inline bool vp_rule_load(vp_cached_rule *entry, uintptr_t address, unsigned purpose,
                                vp_rule *rule) {
    uint64_t sequence = atomic_load_explicit(&entry->sequence, memory_order_acquire);
#pragma GCC unroll 4
    for (size_t i = 0; i < VP_RULE_WORDS; i++) {
        uint64_t word = atomic_load_explicit(&entry->words[i], memory_order_acquire);
        memcpy((char *)rule + i * sizeof word, &word, sizeof word);
    }
    return address - rule->start < rule->length && rule->purpose == purpose && !(sequence & 1) &&
           sequence == atomic_load_explicit(&entry->sequence, memory_order_relaxed);
}

static inline bool vp_rule_find(vp_cached_rule (*cache)[2], uintptr_t key, uintptr_t address,
                                unsigned purpose, vp_rule *rule) {
    vp_cached_rule *set = vp_rule_set(cache, key);
    return vp_rule_load(&set[0], address, purpose, rule) ||
           vp_rule_load(&set[1], address, purpose, rule);
}

void vp_rule_keep(vp_cached_rule (*cache)[2], uintptr_t key, uintptr_t address,
                  const vp_rule *rule);
