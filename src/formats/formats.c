#include "formats/formats.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/progress.h"
#include "base/text.h"
#include "platform/files.h"
#include "profile/heap.h"

#include "formats/callgrind.h"
#include "formats/classic/classic.h"
#include "formats/firefox/firefox.h"
#include "formats/folded/folded.h"
#include "formats/html/html.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "formats/vmprof/vmprof.h"

const vp_format vp_formats[] = {
    {"vmprof", ".vmprof", "ours, which keeps everything", vp_vmprof_recognise, vp_vmprof_read,
     vp_vmprof_write, .heap = VP_WRITES_HEAP},
    {"classic", ".prof", "the original vmprof's", vp_classic_recognise, vp_classic_read,
     vp_classic_write},
    {"folded", ".folded", "one line a stack, for flame graph tools", vp_folded_recognise,
     vp_folded_read, vp_folded_write, .heap = VP_WRITES_ANY_METRIC},
    {"pprof", ".pb.gz", "for go tool pprof and most profile stores", .write = vp_pprof_write,
     .signature = "\vnanoseconds", .heap = VP_WRITES_HEAP},
    {"speedscope", ".speedscope.json", "for speedscope", .write = vp_speedscope_write,
     .signature = "speedscope.app/file-format-schema", .heap = VP_WRITES_ANY_METRIC},
    {"firefox", ".firefox.json", "for the Firefox Profiler", .write = vp_firefox_write,
     .signature = "\"preprocessedProfileVersion\""},
    {"callgrind", ".callgrind", "for KCachegrind", .write = vp_callgrind_write,
     .signature = "# callgrind format", .heap = VP_WRITES_ANY_METRIC},
    {"html", ".html", "the viewer: one page that needs no network", .write = vp_html_write,
     .signature = "\"default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:;",
     .heap = VP_WRITES_HEAP},
    {0},
};

const vp_format *vp_format_for_path(const char *path) {
    for (const vp_format *format = vp_formats; format->name; format++)
        if (vp_ends_with(path, format->ending))
            return format;
    return NULL;
}

const vp_format *vp_format_named(const char *name) {
    for (const vp_format *format = vp_formats; format->name; format++)
        if (strcmp(name, format->name) == 0)
            return format;
    return NULL;
}

/* One line that ends in a number is enough for an input, but much else has such a line. */
static bool is_all_folded(const uint8_t *bytes, size_t size) {
    const uint8_t *line = bytes, *end = bytes + size;
    for (const uint8_t *next; (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1)
        if (!vp_folded_recognise(line, (size_t)(next - line) + 1))
            return false;
    return line > bytes || vp_folded_recognise(bytes, size);
}

static bool is_profile(uint8_t *head, size_t size, const vp_format *format) {
    enum { SIGNATURE_WITHIN = 256 };
    if (vp_vmprof_recognise(head, size) || vp_classic_recognise(head, size))
        return true;
    if (!format || !format->signature)
        return format == vp_format_named("folded") && is_all_folded(head, size);
    size = VP_MIN(size, SIGNATURE_WITHIN);
    for (size_t i = 0; i < size; i++)
        head[i] = head[i] ? head[i] : ' ';
    head[size] = 0;
    return strstr((const char *)head, format->signature);
}

static bool holds_profile(const vp_location *location, const vp_format *format) {
    enum { HEAD_SIZE = 256 << 10 }; /* what a format's recognise() is promised */
    gzFile file = gzdopen(vp_folder_read(&location->folder, location->name), "rb");
    uint8_t *head = malloc(HEAD_SIZE + 1);
    int size = file && head ? gzread(file, head, HEAD_SIZE) : 0;
    bool holds = size > 0 && is_profile(head, (size_t)size, format);
    free(head);
    gzclose(file);
    return holds;
}

bool vp_check_output(const char *path, const vp_format *format, vp_error *error) {
    vp_location location;
    if (vp_descriptor_named(path) >= 0 || !vp_file_size(path))
        return true;
    if (!vp_locate(&location, path, error))
        return false;
    /* If the path is a link, it is the target's ending that counts. */
    bool allowed = vp_format_for_path(location.name) || holds_profile(&location, format);
    vp_folder_close(&location.folder);
    if (allowed)
        return true;
    vp_fail(error, "will not replace %s, which is not a profile: remove it, or name another output",
            path);
    error->system_code = EEXIST;
    return false;
}

bool vp_save(const vp_profile *profile, const char *path, const vp_format *format,
             const vp_write_options *options, vp_error *error) {
    if (!format)
        format = vp_format_for_path(path);
    if (!format)
        format = &vp_formats[0];
    return vp_check_output(path, format, error) &&
           vp_save_to(profile, vp_replacement_open(path, error), format, options, error);
}

static bool write_view(const vp_profile *profile, vp_output *output, const vp_format *format,
                       const vp_write_options *options, vp_error *error) {
    if (!options->heap || format->heap == VP_WRITES_HEAP)
        return format->write(profile, options, output, error);
    if (format->heap == VP_WRITES_ONLY_TIME)
        return vp_fail(error,
                       "the %s format is written with times only: for --%s, choose another, such "
                       "as folded or pprof",
                       format->name, vp_heap_view_name(options->view));
    vp_profile samples;
    bool ok = vp_heap_samples(profile, options->view, &samples)
                  ? format->write(&samples, options, output, error)
                  : vp_fail_memory(error);
    vp_heap_samples_free(&samples);
    return ok;
}

bool vp_save_to(const vp_profile *profile, vp_output *replacement, const vp_format *format,
                const vp_write_options *options, vp_error *error) {
    if (!replacement)
        return false;
    vp_progress_part("Writing", 0, 1);
    unsigned shortages = vp_shortages();
    bool written = write_view(profile, replacement, format, options, error) &&
                   (vp_shortages() == shortages || vp_fail_memory(error));
    return vp_replacement_close(replacement, written, error);
}

bool vp_drain(vp_buffer *buffer, bool last, vp_output *output, vp_error *error) {
    if (buffer->failed)
        return vp_fail_memory(error);
    size_t size = buffer->size;
    /* A quarter of a megabyte keeps the writes few, and the buffer within the cache. */
    if (!size || (!last && size < 1 << 18))
        return true;
    buffer->size = 0;
    return output->write(output, buffer->bytes, size, error);
}
