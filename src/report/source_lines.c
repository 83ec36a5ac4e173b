#include "report/source_lines.h"

#include <string.h>

#include "base/text.h"
#include "profile/source.h"
#include "report/words.h"

/* A generated line can be thousands of bytes long. */
enum { LONGEST_LINE = 400 };

/* Points into `summary->source`, at the start of the frame's line. NULL if that is not at hand. */
static const char *find_line(vp_summary *summary, vp_id frame) {
    const vp_function *function = vp_frame_function(summary->profile, frame);
    uint32_t line = summary->profile->frames.items[frame].line;
    if (summary->options.omit_source || !line || !function->source_hash)
        return NULL;
    if (summary->source_hash != function->source_hash || !summary->source.size) {
        summary->source_hash = function->source_hash;
        summary->source.size = 0;
        vp_source_read(function->file, function->source_hash, &summary->source);
    }
    const char *text = vp_buffer_text(&summary->source);
    while (--line && *text)
        text += strcspn(text, "\n") + 1;
    return text;
}

const char *vp_source_line(vp_summary *summary, vp_id frame) {
    const char *text = find_line(summary, frame);
    if (!text)
        return "";
    text += strspn(text, " \t\f");
    size_t size = VP_MIN(strcspn(text, "\n"), LONGEST_LINE);
    while (size && (text[size - 1] == ' ' || text[size - 1] == '\t'))
        size--;
    return vp_say(summary, "%.*s", (int)size, text);
}

/* Moves `*text` to the first word of the nearest line above that is less indented. False if there
 * is none. */
static bool find_enclosing_line(const char *start, const char **text, size_t *indent) {
    while (*text > start) {
        const char *line = *text;
        while (line > start && line[-1] != '\n')
            line--;
        if (line == start)
            return false;
        for (line--; line > start && line[-1] != '\n';)
            line--;
        size_t width = strspn(line, " \t");
        *text = line + width;
        if (width < *indent && !strchr("#\n)]", **text)) {
            *indent = width;
            return true;
        }
    }
    return false;
}

bool vp_awaits_in_for_loop(vp_summary *summary, vp_id frame) {
    const char *quoted = vp_source_line(summary, frame);
    if (!strstr(quoted, "await "))
        return false;
    if (strstr(quoted, " for ") && !strstr(quoted, "async for ") && !strchr(quoted, '*'))
        return true;
    const char *text = find_line(summary, frame), *start = vp_buffer_text(&summary->source);
    if (!text)
        return false;
    size_t indent = strspn(text, " \t");
    text += indent;
    do {
        if (vp_starts_with(text, "for "))
            return true;
    } while (!vp_starts_with(text, "async def ") && !vp_starts_with(text, "while ") &&
             !vp_starts_with(text, "async for ") && find_enclosing_line(start, &text, &indent));
    return false;
}
