/* Another process, as a target of the collector's. */
#pragma once

#include "collector/collector.h"
#include "collector/linux/catalog.h"
#include "platform/linux/remote.h"

/* The processes that are on their way into a run, and have no ring yet. */
typedef struct {
    struct {
        uint32_t pid;
        uint64_t since_ns;
    } spawned[64]; /* the latest */
    size_t spawned_count;
    unsigned forks;
    uint64_t forked_ns;
} vp_arrivals;

/* What the targets of one collector have in common. */
typedef struct {
    vp_collector *collector;
    vp_catalog catalog;
    vp_clock_kind clock;
    vp_arrivals arrivals;
} vp_remote_context;

/* Each takes over the process, and gives NULL when memory ran out. The first is for one with a
 * recorder, and takes over the mapping of its shared memory too. */
vp_target *vp_recorded_target_new(vp_remote_context *context, vp_remote remote, vp_shared shared);
/* Its recording is taken to begin at `start_ns`. A new process may so far have only borrowed its
 * parent's memory, so it comes with the start of its stack from before it was opened; others with
 * 0. */
vp_target *vp_attached_target_new(vp_remote_context *context, vp_remote remote, uint64_t start_ns,
                                  uint64_t first_stack);
