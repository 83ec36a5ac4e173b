/* Samples the program's allocations, and follows each sampled block to its free. Only Linux has it.
 */
#pragma once

#include "base/error.h"
#include "walk/cpython/cpython.h"

/* False, with the cause, unless a recording with these flags can be made here. */
bool vp_heap_check_flags(unsigned flags, vp_error *error);

/* The sampled blocks that are live, as they pass from one copy of the recorder to another. */
typedef struct vp_block_table vp_block_table;

/* ---- These need the session's lock ---- */

/* Once a recording has begun, in a forked child too. It does nothing unless that asks for the heap.
 * `inherited` is NULL unless the recording was handed over. */
void vp_heap_begin(const vp_block_table *inherited);
/* Takes the hooks out. The table stays as it is until the next beginning. */
const vp_block_table *vp_heap_end(void);

/* ---- Anywhere ---- */

/* When the interpreter has been found, and again once it has chosen its allocators. */
void vp_heap_meet_cpython(vp_cpython *python, bool has_allocators);

/* Leaves the profile with the heap as it is now, whatever the program frees as it ends. Safe in a
 * signal handler. */
void vp_heap_freeze(void);
/* The same, and says what holds Python's objects if the calling thread has the GIL. */
void vp_heap_freeze_with_holders(void);
/* Has Python's main thread do that, and waits a moment for it. */
void vp_heap_ask_for_holders(void);
/* The program has called _exit() from that address. */
void vp_heap_before_exit(uintptr_t caller);

/* What to call in place of dlsym() for a function that we hook; otherwise NULL. */
void *vp_heap_dlsym_for(const void *handle, const char *name);
