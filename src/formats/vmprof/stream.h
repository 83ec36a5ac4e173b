/* Reading what one writer put in a file of our format. */
#pragma once

#include "base/intern.h"
#include "formats/vmprof/layout.h"
#include "profile/sink.h"

/* What all the streams of a file share. */
typedef struct {
    vp_sink *sink;
    vp_id counts[VP_NUMBERED_KINDS]; /* defined in the sink so far */
    vp_intern texts;
    uint64_t expanded, limit; /* bytes */
    bool damaged;
} vp_decoding;

typedef struct vp_stream vp_stream;

/* NULL when memory ran out. */
vp_stream *vp_stream_new(vp_decoding *decoding);
bool vp_stream_read_chunk(vp_stream *stream, const uint8_t *bytes, size_t size, vp_error *error);
/* Reports the samples that damage cost. False if the stream stops where no status says so. */
bool vp_stream_finish(vp_stream *stream);
void vp_stream_free(vp_stream *stream);
