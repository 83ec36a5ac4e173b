#include "base/base64.h"

void vp_add_base64(vp_buffer *buffer, const void *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = (size + 2) / 3 * 4;
    uint8_t *text = vp_buffer_room(buffer, length);
    if (!text)
        return;
    buffer->size += length;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = VP_MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)((const uint8_t *)bytes)[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *text++ = (uint8_t)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}
