/* What the program says of itself, in every recording: sets of labels, and caveats. */
#pragma once

#include <stdatomic.h>

#include "profile/records.h"
#include "vmprof.h"

enum {
    VP_MAX_LABELS = 32,          /* in one set */
    VP_MAX_LABEL_SETS = 1 << 16, /* past it, new values become "[other]" */
};

/* Returns how many pairs the set has. Their texts live as long as the process. */
uint32_t vp_labels_get(vmprof_labels labels, vp_label pairs[VP_MAX_LABELS]);
/* A walker that reports no frame, and the labels that C code gave the thread. */
bool vp_walk_thread_labels(vmprof_walk *walk);
/* The context variable that holds Python's labels; 0 until they are first used. */
extern atomic_uintptr_t vp_python_labels_variable;
/* NULL after the last. */
const char *vp_caveat_at(unsigned index);

void vp_labels_before_fork(void);
void vp_labels_after_fork(void);
