/* CPython's part in sampling the heap: its allocators, and what holds its objects. */
#pragma once

#include "recorder/heap.h"

/* As vp_heap_meet_cpython(). Gives whether its allocators can be hooked by now. */
bool vp_find_python_allocators(vp_cpython *python, bool has_allocators);
/* NULL until then. */
vp_cpython *vp_heap_python(void);
/* These two need the session's lock. */
void vp_hook_python(void);
void vp_unhook_python(void);

/* A member of something that is known to be live; 0 if that is 0. */
static inline uintptr_t vp_word_at(uintptr_t object, int32_t offset) {
    return object ? *(const uintptr_t *)(object + (uintptr_t)offset) : 0;
}

bool vp_is_in_python(uintptr_t address);
/* The calling thread's state if it has the GIL, or without one may touch objects; otherwise 0. */
uintptr_t vp_python_thread_state(void);
/* A number for the instruction that the calling thread is at; 0 unless it has the GIL. */
uintptr_t vp_python_instruction(void);

/* Sends a path from a root for each sampled block that an object has. It needs the GIL. */
void vp_send_holders(vp_cpython *python, uintptr_t thread_state, uint64_t limit_ns);
