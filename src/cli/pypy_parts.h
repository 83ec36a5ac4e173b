/* PyPy's sampler writes classic files, so the PyPy processes of a run cannot append to its output.
 * Each writes into a folder beside it, which python/vmprof/_pypy.py names. */
#pragma once

#include "platform/shared_file.h"

/* Writes what is in that folder as a stream of our format, and removes it. If that fails, it says
 * so and leaves the folder. False if there is no such folder. */
bool vp_append_pypy_parts(vp_shared_file *file, uint32_t root);
