#include "cli/segments.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

#define ENDING ".vmprof"
#define MARK ".unsent"
#define DIGITS "0123456789"

enum { DATE_DIGITS = 8, TIME_DIGITS = 6, TIMES_A_DATE = 1000000 };

static size_t stem_size(const char *output) {
    return strlen(output) - (vp_ends_with(output, ENDING) ? strlen(ENDING) : 0);
}

static vp_segment parse_from(const char *path, const char *dot) {
    vp_segment segment = {(size_t)(dot - path)};
    char *rest;
    if (strspn(dot + 1, DIGITS) != DATE_DIGITS)
        return segment;
    uint64_t stamp = strtoull(dot + 1, &rest, 10) * TIMES_A_DATE;
    if (*rest != 'T' || strspn(rest + 1, DIGITS) != TIME_DIGITS)
        return segment;
    stamp += strtoull(rest + 1, &rest, 10);
    if (*rest++ != 'Z')
        return segment;
    bool unsent = vp_starts_with(rest, MARK);
    unsigned sent = unsent ? (unsigned)strtoul(rest + strlen(MARK), NULL, 10) : 0;
    if (unsent)
        rest += strlen(MARK) + strspn(rest + strlen(MARK), DIGITS);
    return strcmp(rest, ENDING) ? segment : (vp_segment){segment.stem_size, stamp, unsent, sent};
}

vp_segment vp_segment_of(const char *path) {
    vp_segment segment = {0};
    for (const char *dot = strchr(vp_base_name(path), '.'); dot && !segment.stamp;
         dot = strchr(dot + 1, '.'))
        segment = parse_from(path, dot);
    return segment;
}

const char *vp_segment_path(const char *stem, vp_segment segment, vp_buffer *path) {
    path->size = 0;
    vp_buffer_printf(path, "%.*s.%08" PRIu64 "T%06" PRIu64 "Z%s", (int)segment.stem_size, stem,
                     segment.stamp / TIMES_A_DATE, segment.stamp % TIMES_A_DATE,
                     segment.unsent ? MARK : "");
    if (segment.unsent && segment.requests_sent)
        vp_buffer_printf(path, "%u", segment.requests_sent);
    vp_buffer_add_text(path, ENDING);
    return vp_buffer_text(path);
}

vp_segment vp_segment_at(const char *output, uint64_t unix_ns) {
    time_t seconds = (time_t)(unix_ns / VP_SECOND);
    char digits[32];
    strftime(digits, sizeof digits, "%Y%m%d%H%M%S", gmtime(&seconds));
    return (vp_segment){stem_size(output), strtoull(digits, NULL, 10)};
}

bool vp_list_segments(const vp_location *output, vp_paths *names, vp_error *error) {
    bool ok = vp_folder_list(&output->folder, names, error);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        vp_segment segment = vp_segment_of(names->items[i]);
        if (segment.stamp && segment.stem_size == stem_size(output->name) &&
            !memcmp(names->items[i], output->name, segment.stem_size))
            names->items[kept++] = names->items[i];
        else
            free(names->items[i]);
    }
    names->count = kept;
    return ok;
}
