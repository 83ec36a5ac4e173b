/* Finds the sound chunks of a file, and hands each to its stream. */
#include "formats/vmprof/vmprof.h"

#include <string.h>
#include <zlib.h>

#include "base/progress.h"
#include "formats/vmprof/stream.h"

struct vp_vmprof_reader {
    vp_decoding decoding;
    z_stream inflater;
    vp_buffer payload;
    VP_ARRAY(vp_stream *) streams;
    vp_map stream_places; /* by ID; plus one */
    uint64_t passed;      /* bytes of the file */
    uint64_t wasted;      /* bytes summed for chunks that proved false */
    bool cut;
};

typedef enum { CHUNK_SOUND, CHUNK_PARTIAL, CHUNK_FALSE } verdict;

static uint64_t get_little(const uint8_t *at, int size) {
    uint64_t value = 0;
    while (size--)
        value = value << 8 | at[size];
    return value;
}

bool vp_vmprof_recognise(const uint8_t *bytes, size_t size) {
    return !memcmp(bytes, VP_CHUNK_MAGIC, VP_MIN(size, sizeof VP_CHUNK_MAGIC - 1));
}

static verdict examine(vp_vmprof_reader *self, const uint8_t *chunk, size_t available,
                       size_t *size) {
    if (!vp_vmprof_recognise(chunk, available))
        return CHUNK_FALSE;
    if (available < VP_CHUNK_HEADER)
        return CHUNK_PARTIAL;
    *size = VP_CHUNK_HEADER + get_little(chunk + VP_AT_STORED, 3);
    if (available < *size)
        return CHUNK_PARTIAL;
    /* A file full of false headers must not take quadratic time. */
    if (self->wasted > 16 * (self->passed + VP_MAX_CHUNK))
        return CHUNK_FALSE;
    if (crc32(0, chunk + VP_AT_KIND, (uInt)*size - VP_AT_KIND) ==
        get_little(chunk + VP_AT_CHECKSUM, 4))
        return CHUNK_SOUND;
    self->wasted += *size;
    return CHUNK_FALSE;
}

static vp_stream *stream_of(vp_vmprof_reader *self, uint64_t id) {
    uint64_t place = vp_map_get(&self->stream_places, id);
    if (place)
        return self->streams.items[place - 1];
    if (!vp_array_reserve(&self->streams, self->streams.count + 1))
        return NULL;
    vp_stream *stream = vp_stream_new(&self->decoding);
    if (stream)
        self->streams.items[self->streams.count++] = stream;
    return stream && vp_map_put(&self->stream_places, id, self->streams.count) ? stream : NULL;
}

static bool too_large(vp_error *error) {
    return vp_fail(error, "expands past the limit of %u GiB", (unsigned)(VP_MAX_INPUT >> 30));
}

static bool read_chunk(vp_vmprof_reader *self, const uint8_t *chunk, size_t size, vp_error *error) {
    if (chunk[VP_AT_KIND] != VP_CHUNK_RECORDS)
        return true;
    size_t expanded = get_little(chunk + VP_AT_EXPANDED, 3);
    uint8_t *payload = vp_buffer_room(&self->payload, expanded);
    vp_stream *stream = stream_of(self, get_little(chunk + VP_AT_STREAM, 8));
    if (!payload || !stream)
        return vp_fail_memory(error);
    inflateReset(&self->inflater);
    self->inflater.next_in = (Bytef *)chunk + VP_CHUNK_HEADER;
    self->inflater.avail_in = (uInt)size - VP_CHUNK_HEADER;
    self->inflater.next_out = payload;
    self->inflater.avail_out = (uInt)expanded;
    if (inflate(&self->inflater, Z_FINISH) != Z_STREAM_END || self->inflater.avail_out)
        return vp_fail(error, "the profile is malformed: a chunk does not expand as it says");
    self->decoding.expanded += expanded;
    if (!vp_stream_read_chunk(stream, payload, expanded, error))
        return false;
    if (self->decoding.sink->failed)
        *error = self->decoding.sink->error;
    return !self->decoding.sink->failed &&
           (self->decoding.expanded <= self->decoding.limit || too_large(error));
}

/* With `last`, no more bytes will come, so a chunk that needs more is torn. */
static bool read_chunks(vp_vmprof_reader *self, const uint8_t *bytes, size_t size, bool last,
                        size_t *used, vp_error *error) {
    bool torn = false;
    for (*used = 0; *used < size;) {
        const uint8_t *chunk = bytes + *used;
        size_t available = size - *used, step = 0;
        verdict found = examine(self, chunk, available, &step);
        /* Only the version's number is sure to keep its place in later versions of the format. */
        bool ours =
            found == CHUNK_SOUND || (!self->passed && vp_vmprof_recognise(chunk, available));
        if (ours && available > VP_AT_VERSION && chunk[VP_AT_VERSION] > VP_FORMAT_VERSION)
            return vp_fail(error,
                           "written by a newer vmprof, in version %d of the format; this one "
                           "reads up to version %d, so upgrade it",
                           chunk[VP_AT_VERSION], VP_FORMAT_VERSION);
        if (found == CHUNK_PARTIAL && !last)
            break;
        if (found == CHUNK_SOUND) {
            self->decoding.damaged |= torn;
            torn = self->cut = false;
            if (last)
                vp_progress(*used, size);
            if (!read_chunk(self, chunk, step, error))
                return false;
        } else {
            const uint8_t *next = memchr(chunk + 1, (uint8_t)VP_CHUNK_MAGIC[0], available - 1);
            step = next ? (size_t)(next - chunk) : available;
            self->cut |= !torn && found == CHUNK_PARTIAL;
            torn = true;
        }
        *used += step;
        self->passed += step;
    }
    self->decoding.damaged |= torn && !self->cut;
    return true;
}

vp_vmprof_reader *vp_vmprof_reader_new(vp_sink *sink) {
    vp_vmprof_reader *self = calloc(1, sizeof *self);
    if (!self || inflateInit2(&self->inflater, -MAX_WBITS) != Z_OK) {
        free(self);
        return NULL;
    }
    self->decoding.sink = sink;
    self->decoding.limit = UINT64_MAX;
    return self;
}

bool vp_vmprof_reader_feed(vp_vmprof_reader *reader, const uint8_t *bytes, size_t size,
                           size_t *used, vp_error *error) {
    return read_chunks(reader, bytes, size, false, used, error);
}

void vp_vmprof_reader_free(vp_vmprof_reader *self) {
    if (!self)
        return;
    for (size_t i = 0; i < self->streams.count; i++)
        vp_stream_free(self->streams.items[i]);
    vp_array_free(&self->streams);
    vp_map_free(&self->stream_places);
    vp_intern_free(&self->decoding.texts);
    vp_buffer_free(&self->payload);
    inflateEnd(&self->inflater);
    free(self);
}

/* Headers alone tell that a file is too large, before any memory goes to it. */
static uint64_t declared_size(const uint8_t *bytes, size_t size) {
    uint64_t total = 0;
    for (size_t at = 0;
         at + VP_CHUNK_HEADER <= size && vp_vmprof_recognise(bytes + at, size - at) &&
         bytes[at + VP_AT_VERSION] <= VP_FORMAT_VERSION;
         at += VP_CHUNK_HEADER + get_little(bytes + at + VP_AT_STORED, 3))
        total += get_little(bytes + at + VP_AT_EXPANDED, 3);
    return total;
}

bool vp_vmprof_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error) {
    if (declared_size(bytes, size) > VP_MAX_INPUT)
        return too_large(error);
    vp_vmprof_reader *self = vp_vmprof_reader_new(sink);
    if (!self)
        return vp_fail_memory(error);
    self->decoding.limit = VP_MAX_INPUT;
    size_t used;
    bool ok = read_chunks(self, bytes, size, true, &used, error);
    for (size_t i = 0; ok && i < self->streams.count; i++)
        self->cut |= !vp_stream_finish(self->streams.items[i]);
    const char *flaw = self->decoding.damaged ? "part of the file is damaged"
                       : self->cut            ? "the file is cut short"
                       : !size                ? "the file is empty"
                                              : NULL;
    if (ok && flaw)
        sink->methods->note(sink, &(vp_note){0, VP_NOTE_INCOMPLETE, flaw});
    vp_vmprof_reader_free(self);
    return ok;
}
