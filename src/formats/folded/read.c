#include "formats/folded/folded.h"

#include <string.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/folded/frame.h"
#include "formats/folded/owner.h"
#include "platform/encoding.h"

typedef struct {
    const char *start, *end;
} span;

typedef struct {
    vp_sink *sink;
    vp_intern frames; /* by their text; each defines one function and one frame */
    vp_intern owners; /* by their text; each defines one thread */
    vp_map stacks, processes;
    vp_id modules;
    vp_buffer stack, scratch;
    bool is_wall, has_waits, is_austin;
} reader;

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

/* Takes the next line, without the space around it. */
static span take_line(span *text) {
    span line = {text->start, text->start};
    while (line.end < text->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    text->start = line.end + (line.end < text->end && *line.end == '\r');
    text->start += text->start < text->end && *text->start == '\n';
    while (line.end > line.start && (line.end[-1] == ' ' || line.end[-1] == '\t'))
        line.end--;
    return line;
}

static bool is_line(span line, const char *text) {
    return (size_t)(line.end - line.start) == strlen(text) &&
           !memcmp(line.start, text, strlen(text));
}

/* Takes the count off the end of a line. False if the line is no stack with a count. */
static bool take_weight(span *line, uint64_t *weight_ns) {
    const char *number = line->end;
    while (number > line->start && (is_digit(number[-1]) || number[-1] == '.'))
        number--;
    if (number == line->end || number == line->start || !is_digit(*number) ||
        (number[-1] != ' ' && number[-1] != '\t') ||
        memchr(line->start, 0, (size_t)(line->end - line->start)))
        return false;
    const char *next = number;
    for (*weight_ns = 0; next < line->end && *next != '.'; next++) {
        if (*weight_ns > UINT64_MAX / 100)
            return false;
        *weight_ns = *weight_ns * 10 + (uint64_t)(*next - '0') * VP_MICROSECOND;
    }
    for (uint64_t unit = VP_MICROSECOND / 10; ++next < line->end; unit /= 10) {
        if (*next == '.')
            return false;
        *weight_ns += (uint64_t)(*next - '0') * unit;
    }
    line->end = number - 1;
    return true;
}

/* As take_weight(), or with the "TIME,IDLE,BYTES" of Austin's full mode. */
static bool take_counts(span *line, vp_sample *sample) {
    const char *bytes = line->end, *idle;
    while (bytes > line->start && (is_digit(bytes[-1]) || bytes[-1] == '-'))
        bytes--;
    idle = bytes - VP_MIN((size_t)(bytes - line->start), strlen(",0,"));
    bool is_idle = is_line((span){idle, bytes}, ",1,");
    if (*line->start == 'P' && (is_idle || is_line((span){idle, bytes}, ",0,"))) {
        line->end = idle;
        sample->state = is_idle ? VP_STATE_BLOCKED : VP_STATE_RUNNING;
    }
    return take_weight(line, &sample->weight_ns);
}

/* Other tools write comments, such as Austin's "# mode: wall". */
static bool is_blank(span line) {
    return line.start == line.end || (line.start[0] == '#' && line.start[1] == ' ');
}

/* Windows PowerShell redirects output as UTF-16. */
static span as_utf8(const uint8_t *bytes, size_t size, vp_buffer *decoded) {
    if (size >= 4 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)) &&
        vp_add_decoded(decoded, "UTF-16", bytes, size & ~(size_t)1)) {
        bytes = (const uint8_t *)vp_buffer_text(decoded);
        size = decoded->failed ? 0 : decoded->size;
    }
    size_t mark = size >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
    return (span){(const char *)bytes + mark, (const char *)bytes + size};
}

/* Whether the comments at the start hold this one. */
static bool has_header(span text, const char *comment) {
    while (text.start < text.end) {
        span line = take_line(&text);
        if (!is_blank(line))
            return false;
        if (is_line(line, comment))
            return true;
    }
    return false;
}

bool vp_folded_recognise(const uint8_t *bytes, size_t size) {
    vp_buffer decoded = {0};
    span text = as_utf8(bytes, size, &decoded), line = {0};
    while (text.start < text.end && is_blank(line))
        line = take_line(&text);
    size_t length = (size_t)(line.end - line.start);
    /* One deep stack can be longer than the head of the file that we are given. */
    bool endless = length > 65536 && text.start == text.end && memchr(line.start, ';', length) &&
                   !memchr(line.start, 0, length) && !strchr("{<", *line.start);
    bool folded = !is_blank(line) && (endless || take_counts(&line, &(vp_sample){0}));
    vp_buffer_free(&decoded);
    return folded;
}

/* A name can end in a number too, so a file counts as a comparison only if every line has two
 * counts. */
static bool has_two_counts(span text) {
    bool any = false;
    while (text.start < text.end) {
        span line = take_line(&text);
        uint64_t weight_ns;
        if (is_blank(line))
            continue;
        for (int count = 0; count < 2; count++)
            if (!take_weight(&line, &weight_ns))
                return false;
        any = true;
    }
    return any;
}

/* NULL when memory ran out. */
static char *copy_text(vp_buffer *into, const char *bytes, size_t size) {
    into->size = 0;
    vp_buffer_add(into, bytes, size);
    vp_buffer_add_byte(into, 0);
    return into->failed ? NULL : (char *)into->bytes;
}

/* Each of these three gives 0 when memory ran out. */

static vp_id find_process(reader *self, const vp_folded_owner *owner) {
    uint64_t key = vp_pair(1, owner->pid);
    vp_id process = (vp_id)vp_map_get(&self->processes, key);
    if (process)
        return process;
    self->sink->methods->process(self->sink,
                                 &(vp_process){.pid = owner->pid,
                                               .command = owner->command,
                                               .vm = "",
                                               .clock = self->is_wall ? VP_CLOCK_WALL : "",
                                               .flags = self->has_waits ? VP_PROCESS_WAITS : 0});
    process = (vp_id)self->processes.count + 1;
    return vp_map_put(&self->processes, key, process) ? process : 0;
}

static vp_id find_thread(reader *self, const char *name, size_t size) {
    vp_id known = vp_intern_count(&self->owners);
    vp_id thread = vp_intern_add(&self->owners, name, size);
    if (thread <= known)
        return thread;
    char *text = copy_text(&self->scratch, name, size);
    if (!text)
        return 0;
    vp_folded_owner owner = vp_parse_folded_owner(text);
    self->is_austin |= owner.is_austin;
    vp_id process = find_process(self, &owner);
    if (process)
        self->sink->methods->thread(self->sink,
                                    &(vp_thread){process, owner.tid, owner.thread_name});
    return process ? thread : 0;
}

static vp_id find_frame(reader *self, const char *name, size_t size) {
    vp_id known = vp_intern_count(&self->frames);
    vp_id frame = vp_intern_add(&self->frames, name, size);
    if (frame <= known)
        return frame;
    char *text = copy_text(&self->scratch, name, size);
    if (!text)
        return 0;
    const vp_sink_methods *send = self->sink->methods;
    vp_folded_frame parsed =
        self->is_austin ? vp_parse_austin_frame(text) : vp_parse_folded_frame(text);
    if (parsed.module) {
        send->module(self->sink, &(vp_module){parsed.module, ""});
        parsed.function.module = ++self->modules;
    }
    parsed.frame.function = frame;
    send->function(self->sink, &parsed.function);
    send->frame(self->sink, &parsed.frame);
    return frame;
}

/* 0 when memory ran out. */
static vp_id push_frame(reader *self, vp_id parent, const char *name, size_t size) {
    vp_id frame = find_frame(self, name, size);
    vp_id stack = (vp_id)vp_map_get(&self->stacks, vp_pair(parent, frame));
    if (stack || !frame)
        return stack;
    stack = (vp_id)self->stacks.count + 1;
    self->sink->methods->stack(self->sink, &(vp_stack){parent, frame});
    return vp_map_put(&self->stacks, vp_pair(parent, frame), stack) ? stack : 0;
}

static bool add_line(reader *self, span line, vp_sample sample) {
    const char *next = copy_text(&self->stack, line.start, (size_t)(line.end - line.start));
    size_t size = next ? vp_folded_owner_size(next) : 0;
    /* The last semicolon is missing where no frame follows, and must not make another thread. */
    sample.thread = next ? find_thread(self, next, size - (size && next[size - 1] == ';')) : 0;
    if (!sample.thread)
        return false;
    for (next += size; *next && !self->sink->failed; next += size + (next[size] == ';')) {
        size = strcspn(next, ";");
        if (size)
            sample.stack = push_frame(self, sample.stack, next, size);
        if (size && !sample.stack)
            return false;
    }
    self->sink->methods->sample(self->sink, &sample);
    return true;
}

static bool add_lines(reader *self, span whole, vp_error *error) {
    vp_sink *sink = self->sink;
    span text = whole;
    bool ok = true;
    for (size_t number = 1; ok && !sink->failed && text.start < text.end; number++) {
        if (number % 1024 == 0)
            vp_progress((size_t)(text.start - whole.start), (size_t)(whole.end - whole.start));
        span line = take_line(&text);
        vp_sample sample = {0};
        if (is_blank(line))
            continue;
        if (take_counts(&line, &sample))
            ok = add_line(self, line, sample) || vp_fail_memory(error);
        else if (number > 1 && text.start == text.end && text.end[-1] != '\n')
            sink->methods->note(sink,
                                &(vp_note){0, VP_NOTE_INCOMPLETE, "the last line is cut short"});
        else
            ok = vp_fail(error, "line %zu is not a folded stack followed by a count", number);
    }
    return ok;
}

static bool holds_times(span text, vp_error *error) {
    for (span rest = text; rest.start < rest.end;)
        if (is_line(take_line(&rest), VP_FOLDED_BYTES_LINE))
            return vp_fail(error, "this is an export of a heap profile, whose counts are bytes and "
                                  "not time. Give the .vmprof file that it was made from");
    if (has_header(text, "# mode: memory"))
        return vp_fail(error,
                       "this is a memory profile of Austin, whose counts are bytes and not time");
    return !has_two_counts(text) ||
           vp_fail(error, "each stack has two counts, as in a diff of difffolded.pl. Give the two "
                          "profiles to `vmprof diff`");
}

static void add_caveat(reader *self, const char *text) {
    self->sink->methods->note(self->sink, &(vp_note){0, VP_NOTE_CAVEAT, text});
}

bool vp_folded_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error) {
    vp_buffer decoded = {0};
    span text = as_utf8(bytes, size, &decoded);
    reader self = {sink, .is_wall = has_header(text, "# mode: wall"),
                   .has_waits = has_header(text, "# mode: full")};
    bool ok = holds_times(text, error) && add_lines(&self, text, error);
    if (self.is_wall)
        add_caveat(&self,
                   "Wall time was sampled, and the file does not tell running from waiting.");
    if (!self.is_austin)
        add_caveat(&self, "Folded counts have no unit, and are shown as microseconds. Those of "
                          "py-spy and perf are not, so only their shares hold.");
    vp_intern_free(&self.frames);
    vp_intern_free(&self.owners);
    vp_map_free(&self.stacks);
    vp_map_free(&self.processes);
    vp_buffer_free(&self.stack);
    vp_buffer_free(&self.scratch);
    vp_buffer_free(&decoded);
    return ok;
}
