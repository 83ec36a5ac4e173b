#include "formats/classic/file.h"

#include <inttypes.h>
#include <string.h>

enum {
    NEWEST_VERSION = 7,
    HEADER_WORDS = 5,
    MAX_STRING = 16 * 1024 * 1024,
    MAX_FORK_OBJECTS = 16 * 1024 * 1024,
};
#define MAX_PERIOD_US INT64_C(3600000000)
#define MAX_UNIX_SECONDS INT64_C(10000000000) /* the year 2286; nanoseconds still fit 64 bits */

/* Reading past the end gives zeros and sets `short_of_bytes`: check that before using a value. */
typedef struct {
    vp_classic_file *file;
    const uint8_t *at, *end;
    bool short_of_bytes;
} cursor;

static inline int64_t decode(const uint8_t *bytes, size_t size, bool big_endian) {
    if (size == 8 && !big_endian) /* compilers make this one load */
        return (int64_t)((uint64_t)bytes[0] | (uint64_t)bytes[1] << 8 | (uint64_t)bytes[2] << 16 |
                         (uint64_t)bytes[3] << 24 | (uint64_t)bytes[4] << 32 |
                         (uint64_t)bytes[5] << 40 | (uint64_t)bytes[6] << 48 |
                         (uint64_t)bytes[7] << 56);
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return size == 4 ? (int32_t)(uint32_t)value : (int64_t)value;
}

static const uint8_t *take(cursor *in, size_t size) {
    if (in->short_of_bytes || size > (size_t)(in->end - in->at)) {
        in->short_of_bytes = true;
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

static int64_t take_number(cursor *in, size_t size) {
    const uint8_t *bytes = take(in, size);
    return bytes ? decode(bytes, size, in->file->big_endian) : 0;
}

/* These three end the reading, and return false. */
static bool damage(vp_classic_file *file, const char *what) {
    file->damaged = true;
    return vp_fail(&file->problem, "damaged at byte %" PRIu64 ": %s", file->offset, what);
}

static bool refuse(vp_classic_file *file, const char *why) {
    file->refused = true;
    return vp_fail(&file->problem, "%s", why);
}

static bool out_of_memory(vp_classic_file *file) {
    file->refused = true;
    return vp_fail_memory(&file->problem);
}

static bool take_text(cursor *in, size_t length_size, uint32_t *number) {
    int64_t size = take_number(in, length_size);
    if (size < 0 || size > MAX_STRING)
        return damage(in->file, "a text has an impossible length");
    const uint8_t *bytes = take(in, (size_t)size);
    if (!bytes)
        return false;
    *number = vp_intern_add(&in->file->texts, bytes, (size_t)size);
    return *number || out_of_memory(in->file);
}

static bool take_time(cursor *in, int64_t *time_us) {
    int64_t seconds = take_number(in, 8), microseconds = take_number(in, 8);
    if (!take(in, 8)) /* the zone, which writers leave empty */
        return false;
    if (seconds < 0 || seconds > MAX_UNIX_SECONDS || microseconds < 0 || microseconds > 1000000)
        return damage(in->file, "an impossible time");
    *time_us = seconds * 1000000 + microseconds;
    return true;
}

/* The size of the words if they read 0, 3, 0 in this byte order; else 0. */
static unsigned word_size(const uint8_t *bytes, size_t size, bool big_endian) {
    for (size_t word = 4; word <= 8 && size >= 3 * word; word += 4)
        if (decode(bytes, word, big_endian) == 0 && decode(bytes + word, word, big_endian) == 3 &&
            decode(bytes + 2 * word, word, big_endian) == 0)
            return (unsigned)word;
    return 0;
}

bool vp_classic_recognise(const uint8_t *bytes, size_t size) {
    return word_size(bytes, size, false) || word_size(bytes, size, true);
}

static bool read_static_header(cursor *in) {
    vp_classic_file *file = in->file;
    size_t size = (size_t)(in->end - in->at);
    file->big_endian = !word_size(in->at, size, false);
    size_t word = word_size(in->at, size, file->big_endian);
    if (!word)
        return size >= (size_t)HEADER_WORDS * 8 && refuse(file, "not a classic vmprof profile");
    take(in, 3 * word);
    int64_t period_us = take_number(in, word), win64 = take_number(in, word);
    if (in->short_of_bytes)
        return false;
    if (period_us < 0 || period_us > MAX_PERIOD_US || (win64 != 0 && win64 != 1))
        return refuse(file, "the header of this classic profile is damaged");
    file->period_us = period_us;
    file->word_size = (unsigned)word;
    file->address_size = win64 ? 8 : (unsigned)word;
    return true;
}

static bool read_header(cursor *in) {
    vp_classic_file *file = in->file;
    const uint8_t *version_bytes = take(in, 2);
    if (!version_bytes)
        return false;
    if (file->has_header || file->samples.count)
        return damage(file, "a second header");
    unsigned version = (unsigned)decode(version_bytes, 2, true);
    if (version > NEWEST_VERSION) {
        file->refused = true;
        return vp_fail(&file->problem, "classic format version %u is newer than this release reads",
                       version);
    }
    unsigned mode = version >= 4   ? (unsigned)take_number(in, 1)
                    : version == 3 ? VP_CLASSIC_MEMORY
                                   : 0;
    if (!take_text(in, 1, &file->interpreter))
        return false;
    if (version == 2 || (version > 2 && !strcmp(vp_classic_text(file, file->interpreter), "pypy")))
        mode |= VP_CLASSIC_RPYTHON;
    file->mode = mode & VP_CLASSIC_RPYTHON ? mode & ~(unsigned)VP_CLASSIC_LINES : mode;
    file->version = version;
    file->has_header = true;
    return true;
}

static bool read_meta(cursor *in) {
    vp_classic_file *file = in->file;
    vp_classic_meta meta = {0};
    if (!take_text(in, file->word_size, &meta.key) || !take_text(in, file->word_size, &meta.value))
        return false;
    if (file->version == 7 && !strcmp(vp_classic_text(file, meta.key), VP_META_FORK)) {
        /* The key is hidden, since tools that see it expect the fork's own reader. */
        file->fork = true;
        return true;
    }
    return vp_array_push(&file->meta, meta) || out_of_memory(file);
}

static bool read_name(cursor *in, uint8_t marker) {
    vp_classic_file *file = in->file;
    vp_classic_name name = {.id = take_number(in, file->address_size), .marker = marker};
    return take_text(in, file->word_size, &name.text) &&
           (vp_array_push(&file->names, name) || out_of_memory(file));
}

/* A sample stands for the time since the latest one on its clock, and for at least one period. */
static bool weigh(vp_classic_file *file, vp_classic_sample *sample) {
    uint64_t clock = file->mode & VP_CLASSIC_REAL_TIME ? (uint64_t)sample->thread : 0;
    uint64_t latest = vp_map_get(&file->latest_stamps, clock); /* an index, plus 1 */
    if (latest) {
        int64_t previous = file->samples.items[latest - 1].stamp_ns;
        if (sample->stamp_ns <= previous)
            return true;
        double gap = (double)((uint64_t)sample->stamp_ns - (uint64_t)previous);
        file->lost_ns += VP_MAX(gap - file->max_gap_ns, 0);
        sample->weight = VP_MAX(VP_MIN(gap, file->max_gap_ns) / ((double)file->period_us * 1e3), 1);
    }
    return vp_map_put(&file->latest_stamps, clock, file->samples.count + 1);
}

static const char *fault_in_trace(const vp_classic_file *file, const uint8_t *slots, size_t depth) {
    if (!(file->mode & (VP_CLASSIC_RPYTHON | VP_CLASSIC_LINES)))
        return NULL;
    if (depth % 2)
        return "a stack has half a frame";
    for (size_t i = 0; file->mode & VP_CLASSIC_RPYTHON && i < depth; i += 2) {
        int64_t tag = decode(slots + i * file->address_size, file->address_size, file->big_endian);
        if (tag != VP_TAG_CODE && tag != VP_TAG_JITTED && tag != VP_TAG_ASSEMBLER &&
            tag != VP_TAG_NATIVE)
            return "a stack has an unknown kind of frame";
    }
    return NULL;
}

/* The fork has seconds, as a double, where the original has a count. */
static int64_t take_fork_stamp(cursor *in) {
    int64_t bits = take_number(in, 8);
    double seconds;
    memcpy(&seconds, &bits, sizeof seconds);
    return seconds > 0 && seconds < 1e9 ? (int64_t)(seconds * 1e9) : 0;
}

static bool read_sample(cursor *in, uint8_t marker) {
    vp_classic_file *file = in->file;
    vp_classic_sample sample = {.weight = 1};
    if (file->fork)
        sample.stamp_ns = take_fork_stamp(in);
    else if (take_number(in, file->word_size) != 1 && !in->short_of_bytes)
        return damage(file, "a sample's count is not 1");
    int64_t depth = take_number(in, file->word_size);
    if (depth < 0 || depth > VP_CLASSIC_MAX_SLOTS)
        return damage(file, "a stack has an impossible depth");
    size_t size = (size_t)depth * file->address_size;
    const uint8_t *slots = take(in, size);
    if (file->version >= 1)
        sample.thread = take_number(in, file->address_size);
    if (file->mode & VP_CLASSIC_MEMORY)
        sample.resident_kib = take_number(in, file->address_size);
    if (file->version == 7 && !file->fork)
        sample.stamp_ns = take_number(in, 8);
    if (in->short_of_bytes)
        return false;
    if (marker == VP_MARKER_FORK_ALLOCATION) {
        file->allocations++;
        return true;
    }
    const char *fault = fault_in_trace(file, slots, (size_t)depth);
    if (fault)
        return damage(file, fault);
    sample.trace = vp_intern_add(&file->traces, slots, size);
    return (sample.trace && (!vp_classic_is_weighted(file) || weigh(file, &sample)) &&
            vp_array_push(&file->samples, sample)) ||
           out_of_memory(file);
}

static bool skip_fork_objects(cursor *in) {
    take(in, 8);
    int64_t count = take_number(in, in->file->word_size);
    if (count < 0 || count > MAX_FORK_OBJECTS)
        return damage(in->file, "a list of objects has an impossible length");
    return take(in, (size_t)count * in->file->address_size);
}

/* False if the record is not all there yet, or the reading has ended. */
static bool read_record(cursor *in) {
    vp_classic_file *file = in->file;
    if (!file->word_size)
        return read_static_header(in);
    uint8_t marker = *in->at++;
    switch (marker) {
    case VP_MARKER_SAMPLE:
        return read_sample(in, marker);
    case VP_MARKER_CODE_NAME:
    case VP_MARKER_NATIVE_NAME:
        return read_name(in, marker);
    case VP_MARKER_TRAILER:
        file->has_trailer = file->version < 5 || take_time(in, &file->end_us);
        return file->has_trailer;
    case VP_MARKER_INTERPRETER:
        if (!file->has_header)
            return take_text(in, 1, &file->interpreter);
        break;
    case VP_MARKER_HEADER:
        return read_header(in);
    case VP_MARKER_START_TIME:
        return take_time(in, &file->start_us);
    case VP_MARKER_META:
        return read_meta(in);
    case VP_MARKER_FORK_ALLOCATION:
    case VP_MARKER_FORK_OBJECTS:
        if (file->fork)
            return marker == VP_MARKER_FORK_OBJECTS ? skip_fork_objects(in)
                                                    : read_sample(in, marker);
        break;
    default:
        break;
    }
    return damage(file, "an unknown kind of record");
}

/* Returns how many of the bytes it has no more use for. */
static size_t read_records(vp_classic_file *file, const uint8_t *bytes, size_t size) {
    cursor in = {file, bytes, bytes + size, false};
    size_t used = 0;
    while (used < size && !file->has_trailer && read_record(&in)) {
        file->offset += (size_t)(in.at - bytes) - used;
        used = (size_t)(in.at - bytes);
    }
    if (file->has_trailer)
        file->bytes_after_trailer += size - used;
    return file->has_trailer || file->damaged || file->refused ? size : used;
}

bool vp_classic_feed(vp_classic_file *file, const uint8_t *bytes, size_t size) {
    vp_buffer *pending = &file->pending;
    if (file->damaged || file->refused)
        return false;
    if (pending->size) {
        vp_buffer_add(pending, bytes, size);
        size_t used = read_records(file, pending->bytes, pending->size);
        pending->size -= used;
        if (used)
            memmove(pending->bytes, pending->bytes + used, pending->size);
    } else if (size) {
        size_t used = read_records(file, bytes, size);
        vp_buffer_add(pending, bytes + used, size - used);
    }
    return pending->failed ? out_of_memory(file) : !file->damaged && !file->refused;
}

bool vp_classic_finish(vp_classic_file *file) {
    if (!file->refused && !file->word_size)
        refuse(file, "too short to be a profile");
    else if (!file->refused && file->pending.size)
        damage(file, "the file ends inside a record");
    vp_buffer_free(&file->pending);
    return !file->refused;
}

size_t vp_classic_trace(const vp_classic_file *file, uint32_t number, vp_classic_entry *entries) {
    const vp_interned *trace = vp_intern_get(&file->traces, number);
    const uint8_t *slots = (const uint8_t *)trace->bytes;
    size_t size = file->address_size, count = 0;
    if (!size) { /* The file was built in memory, and not read. */
        memcpy(entries, slots, trace->size);
        return trace->size / sizeof *entries;
    }
    for (size_t at = trace->size; at; count++) {
        at -= size;
        int64_t value = decode(slots + at, size, file->big_endian);
        int64_t tag = value > 0 && value & 1 ? VP_TAG_NATIVE : VP_TAG_CODE;
        if (file->mode & VP_CLASSIC_RPYTHON) {
            at -= size;
            tag = decode(slots + at, size, file->big_endian);
        } else if (file->mode & VP_CLASSIC_LINES && count % 2) {
            value = value > 0 ? -value : 0; /* CPython gives -1 for code that has no line */
            tag = VP_TAG_CODE;
        }
        entries[count] = (vp_classic_entry){value, tag};
    }
    return count;
}

bool vp_classic_add(vp_classic_file *file, const vp_classic_entry *entries, size_t count,
                    double weight) {
    vp_classic_sample sample = {.weight = weight};
    sample.trace = vp_intern_add(&file->traces, entries, count * sizeof *entries);
    return sample.trace && vp_array_push(&file->samples, sample);
}

static vp_classic_part between(const char *start, const char *end) {
    return (vp_classic_part){start, (size_t)(end - start)};
}

vp_classic_parts vp_classic_split(const char *text) {
    const char *end = text + strlen(text), *first = strchr(text, ':');
    const char *second = first ? strchr(first + 1, ':') : NULL;
    const char *third = second ? strchr(second + 1, ':') : NULL;
    vp_classic_part none = {end, 0};
    if (first && !second)
        return (vp_classic_parts){between(text, first), between(first + 1, end), none, none, 2};
    if (!third)
        return (vp_classic_parts){none, between(text, end), none, none, 1};
    /* C++ names and Windows paths hold colons too, so the line is known by its digits. */
    for (const char *colon = second; colon; colon = strchr(colon + 1, ':')) {
        size_t digits = strspn(colon + 1, "0123456789");
        if (digits && colon[1 + digits] == ':') {
            second = colon;
            third = colon + 1 + digits;
            break;
        }
    }
    return (vp_classic_parts){between(text, first), between(first + 1, second),
                              between(second + 1, third), between(third + 1, end), 4};
}

void vp_classic_init(vp_classic_file *file) {
    *file = (vp_classic_file){.max_gap_ns = VP_SECOND, .start_us = -1, .end_us = -1};
}

void vp_classic_free(vp_classic_file *file) {
    vp_intern_free(&file->texts);
    vp_intern_free(&file->traces);
    vp_array_free(&file->samples);
    vp_array_free(&file->names);
    vp_array_free(&file->meta);
    vp_buffer_free(&file->pending);
    vp_map_free(&file->latest_stamps);
}
