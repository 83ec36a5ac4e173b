/* Runs in the signal handler. */
#include "walk/code_cache.h"

enum { FREE, CHANGING };

/* Returns false if the entry no longer holds `old_object`. */
static bool replace(vp_code_entry *entry, uintptr_t old_object, uintptr_t object,
                    vmprof_code *code) {
    if (old_object == CHANGING ||
        !atomic_compare_exchange_strong(&entry->object, &old_object, CHANGING))
        return false;
    *code = atomic_exchange(&entry->code, *code);
    atomic_store(&entry->object, object);
    return true;
}

vmprof_code vp_code_cache_put(vp_code_cache *cache, uintptr_t object, vmprof_code code) {
    vp_code_entry *set = vp_code_cache_set(cache, object);
    for (vp_code_entry *entry = set; entry < set + VP_CACHE_WAYS; entry++)
        if (replace(entry, FREE, object, &code))
            return code;
    vp_code_entry *victim = &set[code % VP_CACHE_WAYS];
    replace(victim, atomic_load(&victim->object), object, &code);
    return code;
}

vmprof_code vp_code_cache_remove(vp_code_cache *cache, uintptr_t object) {
    vp_code_entry *set = vp_code_cache_set(cache, object);
    vmprof_code code = 0;
    for (vp_code_entry *entry = set; entry < set + VP_CACHE_WAYS && !code; entry++)
        if (atomic_load(&entry->object) == object)
            replace(entry, object, FREE, &code);
    return code;
}
