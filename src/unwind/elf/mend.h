/* Each CPU's folder provides it. Safe in a signal handler. */
#pragma once

#include "unwind/elf/eh_frame.h"

/* Corrects the row for `pc` where the system's own code is known to mislead. */
void vp_cpu_mend_row(vp_view *view, uintptr_t pc, bool inferred, vp_row *row);
