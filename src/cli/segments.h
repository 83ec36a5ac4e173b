/* The files that rotation makes of one recording. Their names are all the state there is:
 *
 *     app.20270101T120000Z.vmprof            began at that time, in UTC
 *     app.20270101T120000Z.unsent.vmprof     is still to be pushed
 *     app.20270101T120000Z.unsent2.vmprof    likewise, but for its first two requests */
#pragma once

#include "base/buffer.h"
#include "platform/folder.h"

typedef struct {
    size_t stem_size; /* of "app", with its folder */
    uint64_t stamp;   /* 20270101120000; 0 if the path is no segment */
    bool unsent;
    unsigned requests_sent;
} vp_segment;

vp_segment vp_segment_of(const char *path);
/* Builds the segment's path. The first `stem_size` bytes of it are taken from `stem`. */
const char *vp_segment_path(const char *stem, vp_segment segment, vp_buffer *path);
/* A segment of the recording at `output`, which began at `unix_ns`. */
vp_segment vp_segment_at(const char *output, uint64_t unix_ns);
/* The names of the segments of the recording at `output`, oldest first. */
bool vp_list_segments(const vp_location *output, vp_paths *names, vp_error *error);
