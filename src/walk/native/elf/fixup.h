/* Each CPU's folder provides it. Safe in a signal handler. */
#pragma once

#include "walk/native/elf/eh_frame.h"

/* Corrects the row for `pc` where the system's own code is known to mislead. */
void vp_cpu_fix_row(vp_memory_reader *memory, uintptr_t pc, bool inferred, vp_row *row);
/* What the instruction that ends at `address` calls: the function itself or, if it is `*indirect`,
 * the place of a pointer to it. 0 if the instruction does not say. */
uintptr_t vp_cpu_callee(vp_memory_reader *memory, uintptr_t address, bool *indirect);
