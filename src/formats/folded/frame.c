#include "formats/folded/frame.h"

#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/text.h"

static bool ends_with_any(const char *text, const char *const *endings) {
    while (*endings && !vp_ends_with(text, *endings))
        endings++;
    return *endings;
}

/* Cuts "name (place)" in two. Either part may hold brackets of its own. */
static char *cut_place(char *text) {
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

/* Cuts off a final ":LINE". A negative line is unknown, even if it was printed as unsigned. */
static bool cut_line(char *text, uint32_t *line) {
    char *colon = strrchr(text, ':'), *end;
    long long number = colon ? strtoll(colon + 1, &end, 10) : 0;
    if (!colon || end == colon + 1 || *end)
        return false;
    *colon = 0;
    *line = number > 0 && number <= INT32_MAX ? (uint32_t)number : 0;
    return true;
}

static void read_place(vp_folded_frame *parsed, char *place) {
    static const char *const python[] = {".py", ".pyw", NULL};
    static const char *const compiled[] = {".c",   ".h", ".cc", ".cpp", ".cxx", ".hpp",
                                           ".pyx", ".S", ".rs", ".f90", NULL};
    vp_function *function = &parsed->function;
    bool has_line = cut_line(place, &parsed->frame.line);
    if (ends_with_any(place, python) || *place == '<' || !strcmp(function->name, "<module>"))
        function->kind = VP_KIND_PYTHON;
    else if (!has_line)
        parsed->module = place;
    else if (!ends_with_any(place, compiled))
        function->kind = "vm";
    function->file = parsed->module ? "" : place;
}

/* perf's scripts put the module in brackets where they know no name. Our markers are in brackets
 * too, but few are a single word. */
static void read_brackets(vp_folded_frame *parsed, const char *text) {
    static const char *const single_words[] = {"[truncated]", "[awaiting]", NULL};
    if (strpbrk(text, " =") || ends_with_any(text, single_words))
        parsed->function.kind = VP_KIND_MARKER;
}

/* The scripts' mark for kernel, JIT, inlined and waking frames, such as "_[k]"; or 0. */
static char cut_annotation(char *text) {
    size_t size = strlen(text), mark_size = strlen("_[k]");
    char *mark = text + size - VP_MIN(size, mark_size);
    if (size <= mark_size || !vp_starts_with(mark, "_[") || !strchr("kjiw", mark[2]) ||
        mark[3] != ']')
        return 0;
    *mark = 0;
    return mark[2];
}

vp_folded_frame vp_parse_folded_frame(char *text) {
    char annotation = cut_annotation(text);
    vp_folded_frame parsed = {
        .function = {annotation == 'j' ? VP_KIND_JIT : VP_KIND_NATIVE, text, ""},
        .frame = {.flags = annotation == 'i' ? VP_FRAME_INLINED : 0},
        .module = annotation == 'k' ? "[kernel]" : NULL,
    };
    /* Under `python -X perf`, a function is "py::name:file". */
    char *file = vp_starts_with(text, "py::") ? strchr(text + strlen("py::"), ':') : NULL;
    if (file && file[1] != ':') {
        *file = 0;
        parsed.function = (vp_function){VP_KIND_PYTHON, text + strlen("py::"), file + 1};
        return parsed;
    }
    char *place = cut_place(text);
    if (place)
        read_place(&parsed, place);
    else if (*text == '[' && vp_ends_with(text, "]"))
        read_brackets(&parsed, text);
    return parsed;
}

vp_folded_frame vp_parse_austin_frame(char *text) {
    if (vp_starts_with(text, ":GC:"))
        return (vp_folded_frame){{VP_KIND_MARKER, VP_GARBAGE_MARKER, ""}};
    if (vp_starts_with(text, ":INVALID:"))
        return (vp_folded_frame){{VP_KIND_MARKER, "[unknown frames]", ""}};
    vp_folded_frame parsed = {{VP_KIND_NATIVE, text, ""}};
    /* A path can hold colons, as on Windows, but a Python name cannot. */
    char *name = cut_line(text, &parsed.frame.line) ? strrchr(text, ':') : NULL;
    if (!name)
        return vp_parse_folded_frame(text);
    *name = 0;
    parsed.function = (vp_function){VP_KIND_PYTHON, name + 1, text};
    return parsed;
}
