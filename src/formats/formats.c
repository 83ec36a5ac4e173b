#include "formats/formats.h"

#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "platform/files.h"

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
     vp_vmprof_write},
    {"classic", ".prof", "the original vmprof's", vp_classic_recognise, vp_classic_read,
     vp_classic_write},
    {"folded", ".folded", "one line a stack, for flame graph tools", vp_folded_recognise,
     vp_folded_read, vp_folded_write},
    {"pprof", ".pb.gz", "for go tool pprof and most profile stores", .write = vp_pprof_write},
    {"speedscope", ".speedscope.json", "for speedscope", .write = vp_speedscope_write},
    {"firefox", ".firefox.json", "for the Firefox Profiler", .write = vp_firefox_write},
    {"callgrind", ".callgrind", "for KCachegrind", .write = vp_callgrind_write},
    {"html", ".html", "the viewer: one page that needs no network", .write = vp_html_write},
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

bool vp_save(const vp_profile *profile, const char *path, const vp_format *format,
             const vp_write_options *options, vp_error *error) {
    if (!format)
        format = vp_format_for_path(path);
    if (!format)
        format = &vp_formats[0];
    vp_progress_part("Writing", 0, 1);
    vp_output *output = vp_replacement_open(path, error);
    unsigned shortages = vp_shortages();
    bool written = output && format->write(profile, options, output, error) &&
                   (vp_shortages() == shortages || vp_fail_memory(error));
    return output && vp_replacement_close(output, written, error);
}

bool vp_drain(vp_buffer *buffer, bool last, vp_output *output, vp_error *error) {
    if (buffer->failed)
        return vp_fail_memory(error);
    size_t size = buffer->size;
    if (!size || (!last && size < 1 << 18))
        return true;
    buffer->size = 0;
    return output->write(output, buffer->bytes, size, error);
}
