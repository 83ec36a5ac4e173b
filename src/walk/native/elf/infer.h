/* Works out a frame's layout from its machine code. All safe in a signal handler. */
#pragma once

#include "walk/native/elf/eh_frame.h"

/* For code without unwind tables: follows it from `pc` to a return. `*end` is the end of the
 * stretch from `pc` that the row holds for. */
bool vp_infer_row(vp_memory_reader *memory, uintptr_t pc, bool after_call, vp_row *row,
                  uintptr_t *end);

/* The same for generated code, whose pieces may end by jumping to one another. */
bool vp_infer_generated_row(vp_memory_reader *memory, const vp_cursor *cursor, vp_row *row);

/* How far the frame pointer is above the stack pointer at `pc`, if the function fixes that. */
bool vp_infer_frame_depth(vp_memory_reader *memory, vp_span function, uintptr_t pc, int32_t *depth);
