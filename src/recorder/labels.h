/* The sets of labels that the program has made. Each is its keys and values in turn, with their
 * NULs, in the order of the keys. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "profile/records.h"
#include "recorder/lock.h"
#include "vmprof.h"

enum {
    VP_MAX_LABELS = 32,          /* in one set */
    VP_MAX_LABEL_SETS = 1 << 16, /* past it, new values become "[other]" */
    VP_LABEL_TABLE_SIZE = 3 * VP_MAX_LABEL_SETS,
};

/* Handlers read this without a lock, and a collector reads it from outside. */
typedef struct {
    _Atomic(_Atomic(const vp_interned *) *) sets; /* by number; NULL until there is one */
    _Atomic uintptr_t python_variable; /* the context variable that holds Python's labels, or 0 */
} vp_label_table;

/* It is exported so that `vmprof attach` can find it. */
VMPROF_API extern vp_label_table vmprof_label_table_;
/* Held while labels or caveats are added, and during a fork. */
extern vp_lock vp_labels_lock;

/* NULL if there is no such set. Safe in a signal handler. */
static inline const vp_interned *vp_label_set_at(vmprof_labels labels) {
    _Atomic(const vp_interned *) *sets = atomic_load(&vmprof_label_table_.sets);
    return sets && labels < VP_LABEL_TABLE_SIZE ? atomic_load(&sets[labels]) : NULL;
}

/* Points into the set, and gives the number of pairs. It stops at anything malformed. */
uint32_t vp_labels_unpack(const char *set, size_t size, vp_label pairs[VP_MAX_LABELS]);
/* Makes `into` that set with one pair added or replaced, and gives its number of pairs. */
uint32_t vp_labels_pack_with(vp_buffer *into, const char *set, size_t size, vp_label pair);

/* A walker that reports no frame, and the labels that C code gave the thread. */
bool vp_walk_thread_labels(vmprof_walk *walk);
