#include "formats/formats.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/progress.h"
#include "platform/files.h"
#include "profile/requests.h"
#include "profile/shipped.h"
#include "profile/stalls.h"
#include "profile/tiling.h"
#include "symbols/refine.h"

/* A format is recognised by this much, which holds a whole line of nearly any folded file. */
enum { HEAD_SIZE = 256 << 10 };
/* Reads of this size make the cost of each call negligible. */
enum { READ_SIZE = 1 << 20 };
/* A file that expands to less is read once. Any machine can spare this much memory. */
enum { UNMEASURED_SIZE = 64 << 20 };

static const vp_format *recognise(const uint8_t *bytes, size_t size) {
    /* An empty file is one of ours whose program died before the first write. */
    if (!size)
        return &vp_formats[0];
    for (const vp_format *format = vp_formats; format->name; format++)
        if (format->recognise && format->recognise(bytes, VP_MIN(size, HEAD_SIZE)))
            return format;
    return NULL;
}

static bool add_input(vp_profile *profile, const uint8_t *bytes, size_t size, bool cut,
                      vp_error *error) {
    const vp_format *format = recognise(bytes, size);
    if (!format)
        return vp_fail(error, "not a profile in any format that vmprof reads");
    vp_sink *sink = vp_profile_sink(profile);
    if (!sink)
        return vp_fail_memory(error);
    bool read = format->read(bytes, size, sink, error);
    if (cut)
        sink->methods->note(sink, &(vp_note){0, VP_NOTE_INCOMPLETE, "the gzip data is cut short"});
    return sink->methods->close(sink, error) && read;
}

bool vp_load_bytes(vp_profile *profile, const uint8_t *bytes, size_t size, vp_error *error) {
    return add_input(profile, bytes, size, false, error);
}

static bool too_large(vp_error *error) {
    return vp_fail(error, "larger than the limit of %u GiB", (unsigned)(VP_MAX_INPUT >> 30));
}

/* Reads until `content` holds more than `wanted` bytes, or the input ends. */
static bool read_more(gzFile file, vp_buffer *content, uint64_t wanted, vp_error *error) {
    while (content->size <= wanted && !gzeof(file)) {
        uint8_t *room = vp_buffer_room(content, READ_SIZE);
        if (!room)
            return vp_fail_memory(error);
        int got = gzread(file, room, READ_SIZE), problem;
        gzerror(file, &problem);
        if (got < 0 && problem == Z_MEM_ERROR)
            return vp_fail_memory(error);
        if (got < 0)
            return vp_fail(error, "%s",
                           problem == Z_ERRNO ? strerror(errno) : "the gzip data is damaged");
        if (!got)
            break;
        content->size += (size_t)got;
    }
    vp_buffer_text(content);
    return true;
}

/* A small file can expand without end. So a large expansion is first measured, and not kept. */
static bool fits_limit(gzFile file, vp_file_facts facts, vp_buffer *content, vp_error *error) {
    if (gzdirect(file) || !facts.is_regular)
        return facts.size <= VP_MAX_INPUT || too_large(error);
    if (!read_more(file, content, UNMEASURED_SIZE, error))
        return false;
    if (content->size <= UNMEASURED_SIZE)
        return true;
    for (uint64_t size = content->size; content->size; size += content->size) {
        content->size = 0;
        if (size > VP_MAX_INPUT)
            return too_large(error);
        if (!read_more(file, content, 0, error))
            return false;
    }
    return gzrewind(file) == 0 || vp_fail(error, "%s", strerror(errno));
}

/* With `found`, a file that is no profile is passed over, and each one that is is counted. */
static bool load_file(vp_profile *profile, int fd, const char *path, vp_buffer *content,
                      size_t *found, vp_error *error) {
    gzFile file = gzdopen(fd, "rb");
    if (!file)
        return vp_fail_system(error, "cannot read %s", path);
    vp_error cause;
    content->size = 0;
    bool ok = read_more(file, content, HEAD_SIZE, &cause);
    bool known = ok && recognise(content->bytes, content->size);
    bool passed_over = ok && found && !known;
    if (known)
        ok = fits_limit(file, vp_file_stat(fd), content, &cause) &&
             read_more(file, content, VP_MAX_INPUT, &cause) &&
             (content->size <= VP_MAX_INPUT || too_large(&cause));
    bool cut = gzclose(file) == Z_BUF_ERROR;
    if (passed_over)
        return true;
    if (found)
        ++*found;
    return (ok && add_input(profile, content->bytes, content->size, cut, &cause)) ||
           vp_fail(error, "%s: %s", path, cause.message);
}

static bool load_directory(vp_profile *profile, const char *path, vp_buffer *content,
                           vp_error *error) {
    vp_paths files = {0};
    size_t found = 0;
    bool ok = vp_list_files(path, &files, error);
    for (size_t i = 0; ok && i < files.count; i++) {
        vp_progress_part("Reading", i, files.count);
        ok = load_file(profile, vp_open_input(files.items[i]), files.items[i], content, &found,
                       error);
    }
    vp_paths_free(&files);
    return ok && (found || vp_fail(error, "%s: no profile in this directory", path));
}

static vp_profile *finish(vp_profile *profile, bool ok, vp_buffer *content, vp_error *error) {
    vp_buffer_free(content);
    if (ok && ((vp_label_request_samples(profile) && vp_place_shipped_functions(profile)) ||
               vp_fail_memory(error))) {
        profile = vp_measure_stalls(profile, error);
        /* Refining matches the threads of a pool with their caller, and needs their true times. */
        profile = profile ? vp_profile_refine(profile, error) : NULL;
        if (!profile || vp_tile_samples(profile) || vp_fail_memory(error))
            return profile;
    }
    vp_profile_free(profile);
    return NULL;
}

vp_profile *vp_load_from(const vp_folder *folder, const char *const *names, size_t count,
                         vp_error *error) {
    vp_profile *profile = vp_profile_new();
    vp_buffer content = {0};
    bool ok = profile || vp_fail_memory(error);
    for (size_t i = 0; ok && i < count; i++) {
        const char *name = names[i];
        vp_progress_part("Reading", i, count);
        if (!folder && vp_is_directory(name))
            ok = load_directory(profile, name, &content, error);
        else
            ok = load_file(profile, folder ? vp_folder_read(folder, name) : vp_open_input(name),
                           name, &content, NULL, error);
    }
    return finish(profile, ok, &content, error);
}

vp_profile *vp_load(const char *const *paths, size_t count, vp_error *error) {
    return vp_load_from(NULL, paths, count, error);
}

vp_profile *vp_load_descriptor(int fd, const char *name, vp_error *error) {
    if (fd < 0) {
        vp_fail_system(error, "cannot read %s", name);
        return NULL;
    }
    vp_profile *profile = vp_profile_new();
    vp_buffer content = {0};
    if (!profile)
        vp_file_close(fd);
    bool ok = profile ? load_file(profile, fd, name, &content, NULL, error) : vp_fail_memory(error);
    return finish(profile, ok, &content, error);
}
