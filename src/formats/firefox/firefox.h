/* The processed profile format of the Firefox Profiler, which upgrades old versions itself. */
#pragma once

#include "formats/formats.h"

bool vp_firefox_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                      vp_error *error);
