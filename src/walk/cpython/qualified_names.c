/* Before 3.11, a code object knows only its own name. The classes and functions around it are found
 * in its source, by their indentation. */
#include <stdio.h>

#include "walk/cpython/cpython.h"

/* Python refuses to compile scopes that are nested much deeper. */
enum { DEEPEST = 32 };

typedef struct {
    uint32_t line;
    int quote, quote_length; /* of the string that is open */
    int brackets;
    bool continued;

    char name[2 * VMPROF_MAX_TEXT]; /* the prefixes of the open scopes, one after the other */
    struct {
        size_t indent, name_size;
    } scopes[DEEPEST];
    size_t depth;
} outline;

/* Follows the strings, brackets and comments of one line, to know if the next begins a statement.
 */
static void skim(outline *source, const char *next) {
    source->continued = false;
    for (; *next; next++) {
        bool triple = next[1] == *next && next[2] == *next;
        if (*next == '\\' && next[1]) {
            source->continued = *++next == '\n';
        } else if (source->quote) {
            if (*next == source->quote && (triple || source->quote_length == 1)) {
                next += source->quote_length - 1;
                source->quote = 0;
            }
        } else if (*next == '"' || *next == '\'') {
            source->quote = (unsigned char)*next;
            source->quote_length = triple ? 3 : 1;
            next += source->quote_length - 1;
        } else if (*next == '#') {
            return;
        } else {
            source->brackets += !!strchr("([{", *next) - !!strchr(")]}", *next);
        }
    }
}

static bool skip_keyword(const char **text, const char *keyword) {
    size_t length = strlen(keyword), blanks = 0;
    if (!strncmp(*text, keyword, length))
        blanks = strspn(*text + length, " \t");
    *text += blanks ? length + blanks : 0;
    return blanks;
}

static size_t name_size(const outline *source) {
    return source->depth ? source->scopes[source->depth - 1].name_size : 0;
}

static void begin_statement(outline *source, const char *text, size_t indent, bool opens_scopes) {
    while (source->depth && source->scopes[source->depth - 1].indent >= indent)
        source->depth--;
    skip_keyword(&text, "async");
    bool is_function = skip_keyword(&text, "def");
    if (!opens_scopes || source->depth == DEEPEST ||
        (!is_function && !skip_keyword(&text, "class")))
        return;
    size_t size = name_size(source);
    if (size < VMPROF_MAX_TEXT / 2)
        size += (size_t)sprintf(source->name + size, "%.*s.%s",
                                (int)VP_MIN(strcspn(text, " \t(:\\"), 256U), text,
                                is_function ? "<locals>." : "");
    source->scopes[source->depth].indent = indent;
    source->scopes[source->depth++].name_size = size;
}

/* Copies a line, or as much as fits, with "\n" for any of Python's three ends of one. */
static bool read_line(const char **next, const char *end, char *line, size_t capacity) {
    size_t size = 0;
    while (size + 1 < capacity && (!size || line[size - 1] != '\n') && *next < end) {
        char letter = *(*next)++;
        *next += letter == '\r' && *next < end && **next == '\n';
        line[size++] = letter == '\r' ? '\n' : letter;
    }
    line[size] = 0;
    return size;
}

/* Reads up to and with the code's first line. False if the file is shorter. */
static bool read_outline(outline *source, vp_buffer *file, uint32_t first_line) {
    char line[1 << 14] = "";
    const char *next = vp_buffer_text(file), *end = next + file->size;
    for (bool at_start = true;
         source->line < first_line && read_line(&next, end, line, sizeof line);
         at_start = strchr(line, '\n')) {
        const char *text = line + (!source->line && !strncmp(line, "\xef\xbb\xbf", 3) ? 3 : 0);
        size_t indent = strspn(text, " \t\f");
        source->line += at_start;
        if (at_start && !source->quote && source->brackets <= 0 && !source->continued &&
            strcspn(text, "#\n") > indent)
            begin_statement(source, text + indent, indent, source->line < first_line);
        skim(source, text);
    }
    return source->line == first_line;
}

const char *vp_py_full_name(vp_walker *self, const vmprof_code_info *code) {
    vp_cpython *python = (vp_cpython *)self;
    if (python->build.minor >= 11)
        return code->name;
    outline source = {0};
    vp_buffer file = {0};
    bool found =
        vp_walker_read_source(self, code->file, &file) && read_outline(&source, &file, code->line);
    vp_buffer_free(&file);
    snprintf(python->full_name, sizeof python->full_name, "%.*s%s",
             found ? (int)name_size(&source) : 0, source.name, code->name);
    return python->full_name;
}
