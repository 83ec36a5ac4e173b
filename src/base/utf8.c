#include "base/utf8.h"

size_t vp_utf8_size(const char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[size] || code > 0x10ffff || surrogate ? 0 : size;
}

void vp_buffer_add_utf8(vp_buffer *buffer, const char *text) {
    while (*text) {
        const char *end = text;
        for (size_t size; *end && (size = vp_utf8_size(end));)
            end += size;
        vp_buffer_add(buffer, text, (size_t)(end - text));
        if (*end)
            vp_buffer_add_text(buffer, "\xef\xbf\xbd");
        text = end + (*end != 0);
    }
}
