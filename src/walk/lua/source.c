/* Lines and names, worked out on the collector's thread. A function is named as the line that
 * defines it names it, so that its name does not depend on who happened to call it first. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "walk/lua/lua.h"

/* A longer line is minified code, whose names say nothing. */
enum { MAX_LINE = 1024 };

/* The table may have come through the ring, so it counts only if its parts fit in it. */
static vp_lua_details details_of(const vmprof_code_info *code) {
    vp_lua_details details = {0};
    if (code->line_table_size >= sizeof details)
        memcpy(&details, code->line_table, sizeof details);
    size_t size = sizeof details + details.absolute_count * sizeof(vp_lua_absolute_line) +
                  details.step_count + details.definition_size;
    return size <= code->line_table_size ? details : (vp_lua_details){0};
}

static const char *absolutes_of(const vmprof_code_info *code) {
    return (const char *)code->line_table + sizeof(vp_lua_details);
}

static const int8_t *steps_of(const vmprof_code_info *code) {
    return (const int8_t *)absolutes_of(code) +
           details_of(code).absolute_count * sizeof(vp_lua_absolute_line);
}

uint32_t vp_lua_line(vp_walker *self, const vmprof_code_info *code, uint32_t position) {
    (void)self;
    vp_lua_details details = details_of(code);
    if (position >= details.step_count)
        return 0;
    vp_lua_absolute_line base = {-1, (int)code->line}, next;
    for (size_t i = 0; i < details.absolute_count; i++, base = next) {
        memcpy(&next, absolutes_of(code) + i * sizeof next, sizeof next);
        if ((uint32_t)next.position > position)
            break;
    }
    const int8_t *steps = steps_of(code);
    uint32_t line = (uint32_t)base.line;
    for (int i = base.position + 1; i <= (int)position; i++) {
        if (steps[i] == VP_LUA_ABSOLUTE_LINE)
            return 0; /* its entry did not fit in the table */
        line += (uint32_t)steps[i];
    }
    return line;
}

static const char *line_of_file(vp_lua *lua, const char *path, uint32_t line) {
    if (strcmp(vp_buffer_text(&lua->source_path), path) != 0) {
        vp_buffer_free(&lua->source_path);
        vp_buffer_free(&lua->source);
        vp_buffer_add_text(&lua->source_path, path);
        vp_walker_read_source(&lua->base, path, &lua->source);
    }
    const char *text = vp_buffer_text(&lua->source);
    while (--line && *text) {
        text += strcspn(text, "\r\n");
        /* Lua takes either, or both in any order, for one line break. */
        text += !text[0] ? 0 : 1 + (text[0] + text[1] == '\r' + '\n');
    }
    return text;
}

static bool in_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool in_name(char c) {
    return in_word(c) || c == '.' || c == ':';
}

/* Turns strings into spaces and cuts off a comment. */
static void keep_code(char *line) {
    for (char quote = 0; *line; line++) {
        if (!quote && line[0] == '-' && line[1] == '-') {
            *line = '\0';
            return;
        }
        if (*line == quote || (!quote && (*line == '"' || *line == '\''))) {
            quote = quote ? 0 : *line;
        } else if (quote) {
            if (line[0] == '\\' && line[1])
                *line++ = ' ';
            *line = ' ';
        }
    }
}

static const char *find_word(const char *line, const char *from, const char *word) {
    for (const char *at = from; (at = strstr(at, word)); at++)
        if ((at == line || !in_word(at[-1])) && !in_word(at[strlen(word)]))
            return at;
    return NULL;
}

/* Whether the function that starts at `keyword` could be the one described. */
static bool fits(const char *line, const char *keyword, const vp_lua_details *details) {
    const char *open = strchr(keyword, '('), *close = open ? strchr(open, ')') : NULL;
    if (!close)
        return true;
    unsigned parameters = memchr(keyword, ':', (size_t)(open - keyword)) != NULL;
    for (const char *at = open + 1; at < close; at++)
        parameters += in_word(*at) && !in_word(at[-1]);
    const char *inner = find_word(line, close, "function"), *end = find_word(line, close, "end");
    bool encloses = inner && (!end || inner < end);
    return parameters == details->parameter_count && (details->has_children || !encloses);
}

static const char *skip_spaces_back(const char *line, const char *end) {
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    return end;
}

/* From "function NAME" or "NAME = function". */
static const char *name_at(const char *line, const char *keyword, char name[VP_LUA_NAME_SIZE]) {
    const char *start = keyword + strlen("function"), *end;
    start += strspn(start, " \t");
    for (end = start; in_name(*end);)
        end++;
    const char *before = skip_spaces_back(line, keyword);
    if (start == end && before > line && before[-1] == '=') {
        end = skip_spaces_back(line, before - 1);
        for (start = end; start > line && in_name(start[-1]);)
            start--;
    }
    snprintf(name, VP_LUA_NAME_SIZE, "%.*s", (int)(end - start), start);
    return in_word(name[0]) ? name : NULL;
}

static const char *defined_name(vp_lua *lua, const vmprof_code_info *code) {
    vp_lua_details details = details_of(code);
    if (!code->line)
        return NULL;
    const char *text = details.is_file ? line_of_file(lua, code->file, code->line)
                                       : (const char *)steps_of(code) + details.step_count;
    size_t size = details.is_file ? strcspn(text, "\r\n") : details.definition_size;
    char line[MAX_LINE];
    if (size >= sizeof line)
        return NULL;
    memcpy(line, text, size);
    line[size] = '\0';
    keep_code(line);

    const char *found = NULL;
    for (const char *at = line; (at = find_word(line, at, "function")); at++) {
        if (!fits(line, at, &details))
            continue;
        if (found && !details.has_children)
            return NULL; /* two on one line, and nothing to tell them apart */
        found = found ? found : at;
    }
    return found ? name_at(line, found, lua->full_name) : NULL;
}

const char *vp_lua_full_name(vp_walker *self, const vmprof_code_info *code) {
    const char *name = defined_name((vp_lua *)self, code);
    return name ? name : code->name;
}
