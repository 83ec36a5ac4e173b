/* Our own format, which docs/format.md specifies. */
#pragma once

#include "profile/sink.h"

/* Appends one stream of chunks to `output`, where other processes may be appending theirs. Its
 * memory does not grow with the recording. NULL when memory ran out. */
vp_sink *vp_vmprof_writer(vp_output *output);
