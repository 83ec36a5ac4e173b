/* CPython 3.10's code objects know only their own name. The classes and functions around one are
 * found in its source, by their indentation. */
#include "qualified_names.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/compiler.h"

enum { DEEPEST = 32 };

typedef struct {
    FILE *file;
    int letter; /* the latest that was read */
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

/* As fgets(), but any of Python's three ends of a line becomes "\n". */
static bool read_line(outline *source, char *line, size_t capacity) {
    size_t size = 0;
    while (size + 1 < capacity && (!size || line[size - 1] != '\n') && source->letter != EOF) {
        bool after_return = source->letter == '\r';
        source->letter = getc(source->file);
        if (source->letter != EOF && !(after_return && source->letter == '\n'))
            line[size++] = (char)(source->letter == '\r' ? '\n' : source->letter);
    }
    line[size] = 0;
    return size;
}

/* Reads up to and with the code's first line. False if the file is shorter. */
static bool read_outline(outline *source, uint32_t first_line) {
    static char line[1 << 14];
    for (bool at_start = true; source->line < first_line && read_line(source, line, sizeof line);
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

const char *vp_python_qualified_name(const vmprof_code_info *code) {
    static outline source;
    struct stat file;
    if (stat(code->file, &file) || (file.st_mode & S_IFMT) != S_IFREG)
        return code->name;
    source = (outline){.file = fopen(code->file, "rb")};
    if (!source.file)
        return code->name;
    bool found = read_outline(&source, code->line);
    fclose(source.file);
    size_t size = found ? name_size(&source) : 0;
    snprintf(source.name + size, VMPROF_MAX_TEXT - size, "%s", code->name);
    return source.name;
}
