#include "formats/folded/folded.h"

#include <string.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/text.h"
#include "platform/encoding.h"

typedef struct {
    const char *start, *end;
} span;

typedef struct {
    vp_sink *sink;
    vp_intern frames; /* by their text; each defines one function and one frame */
    vp_map stacks;
    vp_id modules;
    vp_buffer scratch;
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

bool vp_folded_recognise(const uint8_t *bytes, size_t size) {
    vp_buffer decoded = {0};
    span text = as_utf8(bytes, size, &decoded), line = {0};
    while (text.start < text.end && is_blank(line))
        line = take_line(&text);
    size_t length = (size_t)(line.end - line.start);
    uint64_t weight_ns;
    /* One deep stack can fill all that we are shown. */
    bool endless = length > 65536 && text.start == text.end && memchr(line.start, ';', length) &&
                   !memchr(line.start, 0, length) && !strchr("{<", *line.start);
    bool folded = !is_blank(line) && (endless || take_weight(&line, &weight_ns));
    vp_buffer_free(&decoded);
    return folded;
}

/* Cuts "name (place)" in two. Either part may hold brackets of its own. */
static char *split_place(char *text) {
    char *end = text + strlen(text);
    if (end == text || end[-1] != ')')
        return NULL;
    int depth = 0;
    for (char *at = end - 1; at > text; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth)
            continue;
        if (at[-1] != ' ')
            return NULL;
        at[-1] = end[-1] = 0;
        return at + 1;
    }
    return NULL;
}

static void define_frame(reader *self, char *text, vp_id id) {
    const vp_sink_methods *send = self->sink->methods;
    vp_function function = {VP_KIND_NATIVE, text, ""};
    vp_frame frame = {id};
    char *place = split_place(text), *colon = place ? strrchr(place, ':') : NULL;
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        *colon = 0;
        frame.line = (uint32_t)strtoul(colon + 1, NULL, 10);
    } else {
        colon = NULL;
    }
    if (place && (vp_ends_with(place, ".py") || (colon && *place == '<'))) {
        function.kind = VP_KIND_PYTHON;
        function.file = place;
    } else if (colon) {
        function.kind = "vm";
        function.file = place;
    } else if (place) {
        send->module(self->sink, &(vp_module){place, ""});
        function.module = ++self->modules;
    } else if (*text == '[' && vp_ends_with(text, "]")) {
        function.kind = VP_KIND_MARKER;
    }
    send->function(self->sink, &function);
    send->frame(self->sink, &frame);
}

/* 0 when memory ran out. */
static vp_id push_frame(reader *self, vp_id parent, const char *name, size_t size) {
    vp_id known = vp_intern_count(&self->frames);
    vp_id frame = vp_intern_add(&self->frames, name, size);
    if (frame > known) {
        self->scratch.size = 0;
        vp_buffer_add(&self->scratch, name, size);
        vp_buffer_add_byte(&self->scratch, 0);
        if (self->scratch.failed)
            return 0;
        define_frame(self, (char *)self->scratch.bytes, frame);
    }
    vp_id stack = (vp_id)vp_map_get(&self->stacks, vp_pair(parent, frame));
    if (stack || !frame)
        return stack;
    stack = (vp_id)self->stacks.count + 1;
    self->sink->methods->stack(self->sink, &(vp_stack){parent, frame});
    return vp_map_put(&self->stacks, vp_pair(parent, frame), stack) ? stack : 0;
}

static bool add_line(reader *self, span line, uint64_t weight_ns) {
    vp_id stack = 0;
    while (line.start < line.end && !self->sink->failed) {
        const char *end = memchr(line.start, ';', (size_t)(line.end - line.start));
        size_t size = (size_t)((end ? end : line.end) - line.start);
        if (size)
            stack = push_frame(self, stack, line.start, size);
        if (size && !stack)
            return false;
        line.start += size + 1;
    }
    self->sink->methods->sample(self->sink,
                                &(vp_sample){.weight_ns = weight_ns, .thread = 1, .stack = stack});
    return true;
}

bool vp_folded_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error) {
    const vp_sink_methods *send = sink->methods;
    send->process(sink, &(vp_process){.command = "", .vm = "", .clock = ""});
    send->thread(sink, &(vp_thread){.process = 1, .name = ""});
    send->note(sink, &(vp_note){0, VP_NOTE_CAVEAT, "Folded counts are read as microseconds."});
    reader self = {sink};
    vp_buffer decoded = {0};
    span whole = as_utf8(bytes, size, &decoded), text = whole;
    bool ok = true;
    for (size_t number = 1; ok && !sink->failed && text.start < text.end; number++) {
        if (number % 1024 == 0)
            vp_progress((size_t)(text.start - whole.start), (size_t)(whole.end - whole.start));
        span line = take_line(&text);
        uint64_t weight_ns;
        if (is_blank(line))
            continue;
        if (take_weight(&line, &weight_ns))
            ok = add_line(&self, line, weight_ns) || vp_fail_memory(error);
        else if (number > 1 && text.start == text.end && text.end[-1] != '\n')
            send->note(sink, &(vp_note){0, VP_NOTE_INCOMPLETE, "the last line is cut short"});
        else
            ok = vp_fail(error, "line %zu is not a folded stack followed by a count", number);
    }
    vp_intern_free(&self.frames);
    vp_map_free(&self.stacks);
    vp_buffer_free(&self.scratch);
    vp_buffer_free(&decoded);
    return ok;
}
