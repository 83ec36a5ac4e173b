/* What the profiled program's source says at a frame. */
#pragma once

#include "report/summary.h"

/* The frame's line, trimmed; "" unless the file is as it was when recorded. */
const char *vp_source_line(vp_summary *summary, vp_id frame);
/* Whether the line awaits in a `for`. A `while` or an `async for` waits for things to happen. */
bool vp_awaits_in_for_loop(vp_summary *summary, vp_id frame);
