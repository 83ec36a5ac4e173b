/* A process's anonymous mappings, which count by what is resident. */
#pragma once

#include "collector/heap/sites.h"

typedef struct {
    vp_site *site;
    int64_t bytes;
} vp_charge_to_site;

typedef struct {
    uintptr_t start, end;
    vp_site *site;   /* that mapped it */
    uint32_t module; /* likewise */
    bool is_pool;    /* an allocator hands out its pages long after it has mapped them */
    double scale;    /* it stands for so many mappings */
    int64_t bytes;   /* the sum of its charges */
    VP_ARRAY(vp_charge_to_site) charges;
} vp_anonymous_mapping;

/* Who was last seen inside a module that has pools. */
typedef struct {
    uint32_t module;
    vp_site *site;
    bool has_vm_frames;
} vp_pool_user;

/* Starts zeroed. */
typedef struct {
    VP_ARRAY(vp_anonymous_mapping) all; /* in order of address */
    VP_ARRAY(vp_pool_user) users;
    uint64_t due_ns, resident_bytes;
    size_t next_polled;
    bool have_changed;
} vp_anonymous_mappings;

void vp_anonymous_add(vp_anonymous_mappings *self, vp_sites *sites, vp_site *site, uint32_t module,
                      const vp_block_message *block);
void vp_anonymous_unmap(vp_anonymous_mappings *self, vp_sites *sites,
                        const vp_heap_event_message *event);
/* Forgets all those of a module. */
#define VP_EVERY_MODULE UINT32_MAX
void vp_anonymous_withdraw(vp_anonymous_mappings *self, vp_sites *sites, uint32_t module,
                           uint64_t time_ns);
void vp_anonymous_note_user(vp_anonymous_mappings *self, vp_sites *sites,
                            vp_tracked_process *process, vp_raw_place place);
/* Unless it is the `last` time, it keeps to a small share of a core. */
void vp_anonymous_poll(vp_anonymous_mappings *self, vp_sites *sites, vp_tracked_process *process,
                       uint64_t time_ns, bool last);
void vp_anonymous_release(vp_anonymous_mappings *self);
