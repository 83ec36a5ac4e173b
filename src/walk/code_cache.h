/* From the address of a VM's code object to the number that it was described under. An entry may be
 * pushed out at any time: the object is then described again. All safe in a signal handler. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"
#include "base/map.h"
#include "vmprof.h"

enum { VP_CACHE_SETS = 4096, VP_CACHE_WAYS = 4 };

typedef struct {
    _Atomic uintptr_t object;
    _Atomic vmprof_code code;
} vp_code_entry;

typedef struct {
    vp_code_entry sets[VP_CACHE_SETS][VP_CACHE_WAYS];
} vp_code_cache;

static inline vp_code_entry *vp_code_cache_set(vp_code_cache *cache, uintptr_t object) {
    return cache->sets[vp_hash(object) % VP_CACHE_SETS];
}

/* A walk calls this for each frame. */
static inline vmprof_code vp_code_cache_find(vp_code_cache *cache, uintptr_t object) {
    vp_code_entry *set = vp_code_cache_set(cache, object);
    for (vp_code_entry *entry = set; entry < set + VP_CACHE_WAYS; entry++)
        if (atomic_load(&entry->object) == object) {
            vmprof_code code = atomic_load(&entry->code);
            return atomic_load(&entry->object) == object ? code : 0;
        }
    return 0;
}

/* Returns the code that has no entry as a result, which may be `code` itself; or 0. */
vmprof_code vp_code_cache_put(vp_code_cache *cache, uintptr_t object, vmprof_code code);
/* Removes one entry of the object, and returns its code; 0 when there is none left. */
vmprof_code vp_code_cache_remove(vp_code_cache *cache, uintptr_t object);
