/* Folded stacks: each line is "root;…;leaf MICROSECONDS". */
#pragma once

#include "formats/formats.h"

bool vp_folded_recognise(const uint8_t *bytes, size_t size);
bool vp_folded_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error);
bool vp_folded_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                     vp_error *error);
