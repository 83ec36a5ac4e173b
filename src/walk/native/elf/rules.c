/* Runs in the signal handler. */
#include "walk/native/elf/rules.h"

void vp_rule_keep(vp_cached_rule (*cache)[2], uintptr_t key, uintptr_t address,
                  const vp_rule *rule) {
    /* Replaces a stale rule for the same address, which would hide this one; or else the older. */
    vp_cached_rule *set = vp_rule_set(cache, key), *entry = &set[set[1].sequence < set[0].sequence];
    vp_rule old;
    for (int way = 1; way >= 0; way--)
        if (vp_rule_load(&set[way], address, rule->purpose, &old))
            entry = &set[way];

    uint64_t sequence = entry->sequence & ~1ULL, words[VP_RULE_WORDS];
    if (!atomic_compare_exchange_strong(&entry->sequence, &sequence, sequence + 1))
        return;
    memcpy(words, rule, sizeof words);
    for (size_t i = 0; i < VP_RULE_WORDS; i++)
        atomic_store_explicit(&entry->words[i], words[i], memory_order_release);
    atomic_store_explicit(&entry->sequence, sequence + 2, memory_order_release);
}
