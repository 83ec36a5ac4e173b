/* What the writers of other tools' formats have in common. */
#pragma once

#include "formats/formats.h"
#include "profile/aggregate.h"

/* Stands in for the frames of a sample that has none. */
#define VP_NO_STACK "[no stack]"

/* Never empty. */
const char *vp_export_name(const vp_function *function);
/* Its source file, or else its module's path; perhaps "". */
const char *vp_export_file(const vp_profile *profile, const vp_function *function);
/* The line being executed, or else its function's first. */
uint32_t vp_export_line(const vp_profile *profile, vp_id frame);
/* Such as "MainThread (pid 70, thread 70)". The name's bytes are as they came. */
const char *vp_thread_title(const vp_profile *profile, vp_id thread, vp_buffer *scratch);
