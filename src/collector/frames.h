/* Names the frames that handlers saw, and defines each in the sink once. */
#pragma once

#include "base/intern.h"
#include "collector/process.h"
#include "profile/sink.h"

/* Past this many entries a table starts again, and records are defined anew as they are met. That
 * is what keeps memory flat. */
enum { VP_TABLE_LIMIT = 48000 };

typedef enum {
    VP_ROLE_SHOWN,
    VP_ROLE_STARTUP,   /* the C library's, which says nothing where it lies under a VM's frames */
    VP_ROLE_PLUMBING,  /* a VM's: `id` is a frame for the VM as a whole */
    VP_ROLE_ACTIVITY,  /* several functions of a VM that do one thing, such as collect garbage */
    VP_ROLE_IMPORTER,  /* importlib's, for which an "[import NAME]" marker stands */
    VP_ROLE_BUILT_IN,  /* a function of a VM's that its programs call by name */
    VP_ROLE_GENERATED, /* without a name: if a VM runs it itself, it is that VM's plumbing */
    VP_ROLE_NEW_STACK, /* begins a coroutine: what lies under it is left over from its creator */
    VP_ROLE_OURS,
} vp_frame_role;

typedef struct {
    vp_id id;
    vp_frame_role role;
} vp_named_frame;

typedef struct {
    vp_sink *sink;
    vp_tracked_process *process; /* whose frames are being named */
    bool keep_plumbing;

    vp_map by_raw, by_native_function, modules, source_hashes;
    vp_intern functions, frames;
    vp_id functions_before, frames_before; /* defined before the tables last started again */
    vp_id module_count;
} vp_frames;

vp_named_frame vp_frames_name(vp_frames *frames, vp_raw_frame raw);
/* Defines the name of generated code whose frame has gone by its address. Readers join the two. */
void vp_frames_name_address(vp_frames *frames, uint64_t address, const vp_perf_symbol *symbol);
/* Frees the tables. */
void vp_frames_forget(vp_frames *frames);
