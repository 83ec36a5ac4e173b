/* Our own format, which docs/maintainers/format.md specifies. */
#pragma once

#include "formats/formats.h"

/* Appends one stream of chunks to `output`, where other processes may be appending theirs. Its
 * memory does not grow with the recording. Times and weights of samples are kept to the
 * microsecond. A forked child needs a writer of its own. NULL when memory ran out. */
vp_sink *vp_vmprof_writer(vp_output *output);

bool vp_vmprof_recognise(const uint8_t *bytes, size_t size);
bool vp_vmprof_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error);
bool vp_vmprof_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                     vp_error *error);

/* Reads a file that is still growing. */
typedef struct vp_vmprof_reader vp_vmprof_reader;

/* NULL when memory ran out. */
vp_vmprof_reader *vp_vmprof_reader_new(vp_sink *sink);
/* Sends every whole chunk to the sink. The bytes from `*used` on begin a chunk that is not all
 * there yet: pass them again, with more. */
bool vp_vmprof_reader_feed(vp_vmprof_reader *reader, const uint8_t *bytes, size_t size,
                           size_t *used, vp_error *error);
/* Leaves the sink open. */
void vp_vmprof_reader_free(vp_vmprof_reader *reader);
