/* Folded stacks: each line is "root;…;leaf MICROSECONDS". */
#pragma once

#include "formats/formats.h"

/* The format has no place for a unit, but every tool passes over a stack whose count is 0. */
#define VP_FOLDED_BYTES_LINE "[counts are bytes] 0"

bool vp_folded_recognise(const uint8_t *bytes, size_t size);
bool vp_folded_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error);
bool vp_folded_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                     vp_error *error);
