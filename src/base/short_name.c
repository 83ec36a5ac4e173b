#include "base/short_name.h"

#include <string.h>

#include "base/text.h"

/* Rust's "<Type as Trait>::method" begins with a bracket, of which the type is kept. */
static void add_without_arguments(vp_buffer *bare, const char *name) {
    bool is_in_brackets = *name == '<';
    int depth = 0;
    for (const char *next = name + is_in_brackets; *next; next++) {
        if (!depth && vp_starts_with(next, "::operator")) {
            vp_buffer_add_text(bare, next);
            break;
        }
        bool closes = *next == '>' && next > name && next[-1] != '-';
        if (!depth && is_in_brackets && (closes || vp_starts_with(next, " as "))) {
            is_in_brackets = false;
            depth = !closes;
        } else if (*next == '<') {
            bare->size -= !depth++ && vp_ends_with(vp_buffer_text(bare), "::") ? 2 : 0;
        } else if (closes && depth) {
            depth--;
        } else if (!depth) {
            vp_buffer_add_byte(bare, (uint8_t)*next);
        }
    }
}

/* The last two parts say most: a class and its method, or a function and its closure. */
static const char *drop_scopes(const char *name, const char *separator, size_t width) {
    for (const char *next; vp_text_width(name) > width && (next = strstr(name, separator));) {
        next += strlen(separator);
        if (!strstr(next, separator))
            break;
        name = next;
    }
    return name;
}

size_t vp_add_fitted_name(vp_buffer *buffer, const char *name, size_t width) {
    const char *colons = strstr(name, "::");
    size_t plain = strcspn(name, " ([=/");
    bool has_colons = colons && (name[0] == '<' || name[0] == '(' || colons < name + plain);
    if (vp_text_width(name) <= width || width < 2 || (!has_colons && name[plain]))
        return vp_add_fitted(buffer, name, width, false);
    if (strstr(name, "+0x"))
        return vp_add_fitted(buffer, name, width, true);
    vp_buffer bare = {0};
    if (has_colons)
        add_without_arguments(&bare, name);
    const char *whole = has_colons ? vp_buffer_text(&bare) : name, *kept = whole;
    if (vp_text_width(whole) > width)
        kept = drop_scopes(whole, has_colons ? "::" : ".", width - 1);
    bool is_cut = kept != whole;
    vp_buffer_add_text(buffer, is_cut ? "…" : "");
    size_t used = is_cut + vp_add_fitted(buffer, kept, width - is_cut, false);
    vp_buffer_free(&bare);
    return used;
}
