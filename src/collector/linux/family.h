/* The processes that `vmprof attach` follows: through an exec, and if asked, into their children.
 */
#pragma once

#include "collector/linux/remote_target.h"

typedef struct {
    vp_remote process; /* which outlasts an exec, unlike the target's memory */
    bool with_children;
    uint64_t serial; /* of its tracked process */
} vp_family_member;

/* Starts zeroed, but for its context. */
typedef struct {
    vp_remote_context *context;
    VP_ARRAY(vp_family_member) members;
    uint64_t last_pid;      /* that the kernel had given out at our last look; 0 to look at all */
    bool has_found_present; /* so any further child is newborn */
    /* What the OS has charged to those with children, even for the ones that we never saw. */
    uint64_t ticks, counted_ns;
    uint64_t earlier_ticks; /* the part from before the current file began */
} vp_family;

/* Begins to record a process, as from `start_ns`. False, with the cause, if it cannot be read. */
bool vp_family_add(vp_family *family, uint32_t pid, bool with_children, uint64_t start_ns,
                   vp_error *error);
/* After each pass of the collector. */
void vp_family_update(vp_family *family);
/* Before a file ends. It lets the report say how much went to children too brief to be found. */
void vp_family_write_cpu_time(vp_family *family);
