#include "base/text.h"

#include <stdio.h>
#include <string.h>

size_t vp_utf8_decode(const char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    size_t size = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < smallest[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

bool vp_is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static size_t code_width(uint32_t code) {
    static const uint32_t wide[][2] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},
                                       {0xf900, 0xfaff}, {0xfe30, 0xfe6f},   {0xff00, 0xff60},
                                       {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    if (code >= 0x300 && code < 0x370)
        return 0;
    for (size_t i = 0; i < VP_COUNT(wide) && code >= wide[i][0]; i++)
        if (code <= wide[i][1])
            return 2;
    return 1;
}

/* How one character, or one stray byte, is shown. */
typedef struct {
    size_t taken, size, width;
    char bytes[12];
} glyph;

static glyph glyph_at(const char *text, bool spell_controls) {
    uint32_t code;
    glyph shown = {.taken = vp_utf8_decode(text, &code)};
    if (shown.taken && !(spell_controls && vp_is_control(code))) {
        memcpy(shown.bytes, text, shown.taken);
        shown.size = shown.taken;
        shown.width = code_width(code);
        return shown;
    }
    if (!shown.taken) {
        shown.taken = 1;
        code = (uint8_t)*text;
    }
    if (code == '\n' || code == '\t')
        shown.size =
            (size_t)snprintf(shown.bytes, sizeof shown.bytes, code == '\n' ? "\\n" : "\\t");
    else
        shown.size = (size_t)snprintf(shown.bytes, sizeof shown.bytes,
                                      code < 0x100 ? "\\x%02x" : "\\u%04x", (unsigned)code);
    shown.width = shown.size;
    return shown;
}

static void add_glyphs(vp_buffer *buffer, const char *text, bool spell_controls) {
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        vp_buffer_add(buffer, text, plain);
        text += plain;
        if (*text) {
            glyph shown = glyph_at(text, spell_controls);
            vp_buffer_add(buffer, shown.bytes, shown.size);
            text += shown.taken;
        }
    }
}

void vp_add_utf8(vp_buffer *buffer, const char *text) {
    add_glyphs(buffer, text, false);
}

void vp_add_printable(vp_buffer *buffer, const char *text) {
    add_glyphs(buffer, text, true);
}

static size_t width_until(const char *text, const char *end) {
    size_t width = 0;
    while (text < end) {
        glyph shown = glyph_at(text, true);
        width += shown.width;
        text += shown.taken;
    }
    return width;
}

size_t vp_text_width(const char *text) {
    return width_until(text, text + strlen(text));
}

size_t vp_add_fitted(vp_buffer *buffer, const char *text, size_t width, bool keep_end) {
    size_t whole = vp_text_width(text), used = 1;
    if (whole <= width) {
        vp_add_printable(buffer, text);
        return whole;
    }
    if (!width)
        return 0;
    if (keep_end)
        vp_buffer_add_text(buffer, "…");
    while (*text) {
        glyph shown = glyph_at(text, true);
        if (!keep_end && used + shown.width > width)
            break;
        if (!keep_end || whole < width) {
            vp_buffer_add(buffer, shown.bytes, shown.size);
            used += shown.width;
        }
        whole -= shown.width;
        text += shown.taken;
    }
    if (!keep_end)
        vp_buffer_add_text(buffer, "…");
    return used;
}

void vp_add_wrapped(vp_buffer *buffer, const char *text, size_t indent, size_t width) {
    size_t column = indent;
    while (*(text += strspn(text, " "))) {
        const char *end = text + strcspn(text, " ");
        bool breaks = column > indent && column + 1 + width_until(text, end) > width;
        if (column > indent && !breaks) {
            vp_buffer_add_byte(buffer, ' ');
            column++;
        }
        for (; text < end; breaks = false) {
            glyph shown = glyph_at(text, true);
            if (breaks || (column > indent && column + shown.width > width)) {
                vp_buffer_printf(buffer, "\n%*s", (int)indent, "");
                column = indent;
            }
            vp_buffer_add(buffer, shown.bytes, shown.size);
            column += shown.width;
            text += shown.taken;
        }
    }
    vp_buffer_add_byte(buffer, '\n');
}

const char *vp_base_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\')
            name = path + 1;
    return name;
}

bool vp_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool vp_ends_with(const char *text, const char *ending) {
    size_t size = strlen(text), wanted = strlen(ending);
    return size >= wanted && strcmp(text + size - wanted, ending) == 0;
}

void vp_add_glob_literal(vp_buffer *buffer, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        vp_buffer_printf(buffer, strchr("*?[\\", text[i]) ? "\\%c" : "%c", text[i]);
}
