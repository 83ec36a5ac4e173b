#include "profile/shipped.h"

#include <string.h>

#include "base/tally.h"
#include "profile/origin.h"
#include "profile/source.h"

typedef VP_ARRAY(const char *) source_lines;

/* A function's first line is that of its first decorator. */
static bool is_defined_in(const vp_function *function, const source_lines *lines) {
    const char *dot = strrchr(function->name, '.'), *name = dot ? dot + 1 : function->name;
    for (size_t i = (size_t)function->line - 1; i < lines->count; i++) {
        const char *text = lines->items[i] + strspn(lines->items[i], " \t");
        if (*name == '<')
            return strstr(text, strcmp(name, "<lambda>") ? "for " : "lambda");
        if (*text == '@')
            continue;
        text = strstr(text, "def ");
        text = text ? text + strlen("def ") : "";
        return vp_starts_with(text, name) && strcspn(text, "([ ") == strlen(name);
    }
    return false;
}

static bool place_in(vp_profile *profile, vp_tally *shipped, vp_function sender) {
    vp_buffer source = {0};
    source_lines lines = {0};
    bool ok = true;
    vp_source_read(sender.file, sender.source_hash, &source);
    for (size_t at = 0, start = 0; ok && at < source.size; at++)
        if (source.bytes[at] == '\n') {
            source.bytes[at] = 0;
            ok = vp_array_push(&lines, (const char *)source.bytes + start);
            start = at + 1;
        }
    for (size_t i = 0; i < shipped->entries.count; i++) {
        vp_function *function = &profile->functions.items[shipped->entries.items[i].key];
        if (!strcmp(function->file, VP_SHIPPED_FILE) && is_defined_in(function, &lines)) {
            function->file = sender.file;
            function->source_hash = sender.source_hash;
        }
    }
    ok &= !source.failed;
    vp_array_free(&lines);
    vp_buffer_free(&source);
    return ok;
}

bool vp_place_shipped_functions(vp_profile *profile) {
    /* They come from the main script or a closure, and so from one of the first files to run. */
    enum { MOST_FILES = 64 };
    bool failed = false;
    vp_tally shipped = {&failed}, files = {&failed};
    for (size_t id = 1; id < profile->functions.count; id++)
        if (!strcmp(profile->functions.items[id].file, VP_SHIPPED_FILE))
            vp_tally_add(&shipped, id, 1);
    for (size_t id = 1;
         shipped.entries.count && id < profile->functions.count && files.entries.count < MOST_FILES;
         id++) {
        vp_function sender = profile->functions.items[id];
        if (sender.source_hash && vp_origin_of(&sender) == VP_ORIGIN_USER &&
            !vp_tally_get(&files, sender.source_hash)) {
            vp_tally_add(&files, sender.source_hash, 1);
            failed |= !place_in(profile, &shipped, sender);
        }
    }
    vp_tally_free(&shipped);
    vp_tally_free(&files);
    return !failed;
}
