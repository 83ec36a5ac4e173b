/* How far a long job has come. Nothing is shown unless a program sets the listener. */
#pragma once

#include <stdint.h>

extern void (*vp_progress_listener)(const char *job, double share_done);

/* What follows is part `index` of the `count` parts of a job, such as "Reading". */
void vp_progress_part(const char *job, uint64_t index, uint64_t count);
/* Within the current part. It may read a clock, so call it every few thousand items. */
void vp_progress(uint64_t done, uint64_t total);
