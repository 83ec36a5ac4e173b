#include "cli/top/follower.h"

#include <string.h>

#include "platform/files.h"
#include "platform/live_file.h"
#include "profile/filter.h"
#include "profile/heap.h"

/* Samples outside the window are dropped after each read, so this bounds the memory used. */
enum { READ_SIZE = 1 << 20 };
/* A recorder writes several times a second, so a file that is silent for this long has ended. */
enum { LONGEST_SILENCE_SECONDS = 3 };

static bool cut_to_window(vp_follower *self, vp_error *error) {
    vp_profile *profile = self->profile;
    uint64_t first_ns;
    vp_profile_span(profile, &first_ns, &self->end_ns);
    self->start_ns = VP_MAX(first_ns, self->end_ns - VP_MIN(self->end_ns, self->window_ns));
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        vp_sample sample = profile->samples.items[i];
        if (sample.time_ns && sample.time_ns <= self->start_ns)
            continue;
        if (sample.time_ns)
            sample.weight_ns = VP_MIN(sample.weight_ns, sample.time_ns - self->start_ns);
        profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
    profile->memory.count = profile->requests.count = 0;
    return vp_forget_heap_before(profile, self->start_ns) || vp_fail_memory(error);
}

static void close_file(vp_follower *self) {
    vp_error unused;
    if (self->reader)
        vp_vmprof_reader_free(self->reader);
    if (self->sink)
        self->sink->methods->close(self->sink, &unused);
    if (self->file)
        fclose(self->file);
    self->reader = NULL;
    self->sink = NULL;
    self->file = NULL;
    self->pending.size = self->other_size = self->updates_since_replaced = 0;
}

/* A new profile takes over the window's samples, so that memory does not grow for ever. */
static bool open_file(vp_follower *self, vp_error *error) {
    close_file(self);
    vp_profile *fresh =
        self->profile ? vp_profile_filter(self->profile, NULL, 0, error) : vp_profile_new();
    vp_profile_free(self->profile);
    self->profile = fresh;
    self->sink = fresh ? vp_profile_sink(fresh) : NULL;
    self->reader = self->sink ? vp_vmprof_reader_new(self->sink) : NULL;
    if (!self->reader)
        return vp_fail_memory(error);
    self->last_growth = time(NULL);
    int fd = self->own ? vp_shared_file_read(self->own) : vp_open_input(self->path);
    self->file = fd < 0 ? NULL : fdopen(fd, "rb");
    return self->file || vp_fail_system(error, "cannot read %s", self->path);
}

/* Other formats have no reader that can resume. */
static bool load_whole(vp_follower *self, vp_error *error) {
    uint64_t size = vp_file_size(self->path);
    self->ended = size == self->other_size;
    if (self->ended)
        return true;
    close_file(self);
    vp_profile_free(self->profile);
    self->profile = vp_load(&self->path, 1, error);
    self->other_size = size;
    return self->profile && cut_to_window(self, error);
}

static bool read_new(vp_follower *self, vp_error *error) {
    vp_buffer *pending = &self->pending;
    for (size_t got = READ_SIZE; got == READ_SIZE;) {
        uint8_t *room = vp_buffer_room(pending, READ_SIZE);
        if (!room)
            return vp_fail_memory(error);
        bool at_start = ftell(self->file) == (long)pending->size;
        clearerr(self->file);
        got = fread(room, 1, READ_SIZE, self->file);
        if (ferror(self->file))
            return vp_fail_system(error, "cannot read %s", self->path);
        pending->size += got;
        if (got)
            self->last_growth = time(NULL);
        if (at_start && pending->size && !vp_vmprof_recognise(pending->bytes, pending->size))
            return load_whole(self, error);
        size_t used = 0;
        if (!vp_vmprof_reader_feed(self->reader, pending->bytes, pending->size, &used, error))
            return false;
        pending->size -= used;
        memmove(pending->bytes, pending->bytes + used, pending->size);
        if (!cut_to_window(self, error))
            return false;
    }
    return true;
}

static bool all_ended(const vp_profile *profile) {
    for (size_t i = 1; i < profile->statuses.count; i++)
        if (profile->statuses.items[i].ending == VP_ENDING_NONE)
            return false;
    const vp_status *last = &profile->statuses.items[profile->statuses.count - 1];
    return last->ending != VP_ENDING_NONE && last->ending != VP_ENDING_EXEC;
}

bool vp_follower_update(vp_follower *self, vp_error *error) {
    if (self->other_size)
        return load_whole(self, error);
    if ((!self->file && !open_file(self, error)) || !read_new(self, error))
        return false;
    if (self->other_size)
        return true;
    /* The writers take a moment to notice a rotation, and finish the old file first. */
    bool replaced = !self->own && vp_live_file_began_anew(self->file, self->path);
    if (replaced && (all_ended(self->profile) || self->updates_since_replaced++) &&
        !(open_file(self, error) && read_new(self, error)))
        return false;
    bool said_so = !replaced && self->file && ftell(self->file) > 0 && all_ended(self->profile);
    self->ended = said_so || difftime(time(NULL), self->last_growth) > LONGEST_SILENCE_SECONDS;
    return true;
}

void vp_follower_free(vp_follower *self) {
    close_file(self);
    vp_buffer_free(&self->pending);
    vp_profile_free(self->profile);
}
