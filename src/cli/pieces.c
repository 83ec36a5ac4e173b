#include "cli/pieces.h"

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

static vp_piece parse_from(const char *path, const char *dot) {
    vp_piece piece = {(size_t)(dot - path)};
    char *rest;
    if (strspn(dot + 1, DIGITS) != DATE_DIGITS)
        return piece;
    uint64_t stamp = strtoull(dot + 1, &rest, 10) * TIMES_A_DATE;
    if (*rest != 'T' || strspn(rest + 1, DIGITS) != TIME_DIGITS)
        return piece;
    stamp += strtoull(rest + 1, &rest, 10);
    if (*rest++ != 'Z')
        return piece;
    bool unsent = vp_starts_with(rest, MARK);
    unsigned sent = unsent ? (unsigned)strtoul(rest + strlen(MARK), NULL, 10) : 0;
    if (unsent)
        rest += strlen(MARK) + strspn(rest + strlen(MARK), DIGITS);
    return strcmp(rest, ENDING) ? piece : (vp_piece){piece.stem_size, stamp, unsent, sent};
}

vp_piece vp_piece_of(const char *path) {
    vp_piece piece = {0};
    for (const char *dot = strchr(vp_base_name(path), '.'); dot && !piece.stamp;
         dot = strchr(dot + 1, '.'))
        piece = parse_from(path, dot);
    return piece;
}

const char *vp_piece_path(const char *stem, vp_piece piece, vp_buffer *path) {
    path->size = 0;
    vp_buffer_printf(path, "%.*s.%08" PRIu64 "T%06" PRIu64 "Z%s", (int)piece.stem_size, stem,
                     piece.stamp / TIMES_A_DATE, piece.stamp % TIMES_A_DATE,
                     piece.unsent ? MARK : "");
    if (piece.unsent && piece.requests_sent)
        vp_buffer_printf(path, "%u", piece.requests_sent);
    vp_buffer_add_text(path, ENDING);
    return vp_buffer_text(path);
}

vp_piece vp_piece_at(const char *output, uint64_t unix_ns) {
    time_t seconds = (time_t)(unix_ns / VP_SECOND);
    char digits[32];
    strftime(digits, sizeof digits, "%Y%m%d%H%M%S", gmtime(&seconds));
    return (vp_piece){stem_size(output), strtoull(digits, NULL, 10)};
}

bool vp_list_pieces(const vp_location *output, vp_paths *names, vp_error *error) {
    bool ok = vp_folder_list(&output->folder, names, error);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        vp_piece piece = vp_piece_of(names->items[i]);
        if (piece.stamp && piece.stem_size == stem_size(output->name) &&
            !memcmp(names->items[i], output->name, piece.stem_size))
            names->items[kept++] = names->items[i];
        else
            free(names->items[i]);
    }
    names->count = kept;
    return ok;
}
