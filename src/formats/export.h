/* What the writers of other tools' formats have in common. */
#pragma once

#include "formats/formats.h"

/* Stands in for the frames of a sample that has none. */
#define VP_NO_STACK "[no stack]"

typedef VP_ARRAY(vp_sample) vp_samples;

/* The samples of a view, thread by thread and in order of time. False when memory ran out. */
bool vp_samples_by_thread(const vp_profile *profile, bool wall, vp_samples *samples);
/* How many samples, from `first` on, belong to its thread. */
size_t vp_thread_run(const vp_samples *samples, size_t first);
/* Adds up the samples that differ in nothing but time and cause, and sorts them by stack. */
bool vp_merge_samples(vp_sample *samples, size_t *count, size_t stacks);

/* Never empty. */
const char *vp_export_name(const vp_function *function);
/* Its source file, or else its module's path; perhaps "". */
const char *vp_export_file(const vp_profile *profile, const vp_function *function);
/* The line being executed, or else its function's first. */
uint32_t vp_export_line(const vp_profile *profile, vp_id frame);
/* Such as "MainThread (pid 70, thread 70)". The name's bytes are as they came. */
const char *vp_thread_title(const vp_profile *profile, vp_id thread, vp_buffer *scratch);

/* Several times as fast as printf, which would take most of an export's time. */
void vp_add_decimal(vp_buffer *text, uint64_t number);
