/* Where every thread and task was as a profile ends. */
#pragma once

#include "report/summary.h"

/* Writes it as text for people. A `pid` of 0 shows every process. */
void vp_summary_add_snapshot(vp_summary *summary, uint32_t pid, vp_buffer *text);
