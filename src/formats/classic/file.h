/* A classic file as it stands, with its own ids and each distinct stack kept once. The reader and
 * the Python classes are both views of this. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/intern.h"
#include "formats/classic/classic.h"
#include "formats/classic/layout.h"

typedef struct {
    uint32_t trace; /* its number in `traces` */
    int64_t thread, resident_kib;
    int64_t stamp_ns; /* version 7 only */
    double weight;    /* in periods */
} vp_classic_sample;

typedef struct {
    int64_t id;
    uint32_t text; /* its number in `texts` */
    uint8_t marker;
} vp_classic_name;

typedef struct {
    uint32_t key, value; /* their numbers in `texts` */
} vp_classic_meta;

typedef struct {
    double max_gap_ns; /* the most that one sample of version 7 stands for */

    unsigned word_size, address_size; /* 0 until the static header is read */
    unsigned version, mode;           /* mode includes the bits that older versions imply */
    bool big_endian, has_header, fork, has_trailer;
    uint32_t interpreter; /* its number in `texts`, or 0 */
    int64_t period_us;
    int64_t start_us, end_us; /* -1 if absent */
    double lost_ns;           /* what max_gap_ns cut off */
    uint64_t allocations;     /* the fork's allocation samples, which are skipped */
    uint64_t bytes_after_trailer;

    vp_intern texts, traces;
    VP_ARRAY(vp_classic_sample) samples;
    VP_ARRAY(vp_classic_name) names;
    VP_ARRAY(vp_classic_meta) meta;

    bool damaged, refused; /* what precedes damage stands; of a refused file, nothing does */
    vp_error problem;

    uint64_t offset;   /* of the next record */
    vp_buffer pending; /* its bytes so far */
    vp_map latest_stamps;
} vp_classic_file;

void vp_classic_init(vp_classic_file *file);
void vp_classic_free(vp_classic_file *file);
/* Takes the next bytes, cut anywhere. False once nothing more can be read. */
bool vp_classic_feed(vp_classic_file *file, const uint8_t *bytes, size_t size);
/* Call after the last bytes. False if the file is refused. */
bool vp_classic_finish(vp_classic_file *file);

static inline const char *vp_classic_text(const vp_classic_file *file, uint32_t number) {
    return number ? vp_intern_get(&file->texts, number)->bytes : "";
}

/* Version 7's samples have fractional weights. Every other sample has a weight of 1. */
static inline bool vp_classic_is_weighted(const vp_classic_file *file) {
    return file->version == 7 && !file->fork && file->period_us > 0;
}

/* An id, or a negated line number. */
typedef struct {
    int64_t value;
    int64_t tag;
} vp_classic_entry;

/* A trace, outermost first, as the original's reader gives it: in lines mode, each id is followed
 * by its line. `entries` has room for VP_CLASSIC_MAX_SLOTS. Returns how many there are. */
size_t vp_classic_trace(const vp_classic_file *file, uint32_t number, vp_classic_entry *entries);
/* Adds a sample to a file that is built in memory and never fed. False when memory ran out. */
bool vp_classic_add(vp_classic_file *file, const vp_classic_entry *entries, size_t count,
                    double weight);

/* The parts of "lang:name:line:file". */
typedef struct {
    const char *start;
    size_t size;
} vp_classic_part;

typedef struct {
    vp_classic_part language, name, line, file;
    int count; /* 4; or 2, for "lang:name"; or 1, and `name` is the whole text */
} vp_classic_parts;

vp_classic_parts vp_classic_split(const char *text);
