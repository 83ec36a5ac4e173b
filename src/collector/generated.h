/* Names the generated code that walks know only by its address. */
#pragma once

#include "collector/process.h"

/* The frame for what was at the address when the sample was taken. Without a name for it, that is a
 * mark, or the address again if a name may yet come. */
vp_raw_frame vp_generated_name(vp_tracked_process *process, uint64_t address,
                               vp_perf_moment moment);
/* At the end of its recording: defines the names that came too late. */
void vp_generated_finish(vp_tracked_process *process);
