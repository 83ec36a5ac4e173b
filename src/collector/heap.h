/* A process's sampled blocks, turned into changes of its heap. Each function does nothing unless
 * the recording asks for the heap. */
#pragma once

#include "collector/process.h"

void vp_heap_open(vp_tracked_process *process);
void vp_heap_free(vp_tracked_process *process);

/* The frames of a message have been checked, and its module and time are the collector's. */
void vp_heap_allocate(vp_tracked_process *process, vp_tracked_thread *thread,
                      const vp_block_message *block);
void vp_heap_receive(vp_tracked_process *process, vp_message_kind kind,
                     const vp_heap_event_message *event);
void vp_heap_hold(vp_tracked_process *process, uintptr_t address, const char *path);
/* A sample of time, which may show who is using an allocator's pool. */
void vp_heap_note_sample(vp_tracked_process *process, vp_tracked_thread *thread,
                         const vp_sample_message *sample);

/* Looks at the mappings if that is due, and writes the changes unless the pass is an active one. */
void vp_heap_pass(vp_tracked_process *process, vp_pass_kind kind);
/* From then on, the resident size no longer compares with the heap. */
bool vp_heap_is_frozen(const vp_tracked_process *process);
/* Tells a new sink what is held. */
void vp_heap_restart(vp_tracked_process *process);
vp_heap_status vp_heap_status_of(const vp_tracked_process *process);
