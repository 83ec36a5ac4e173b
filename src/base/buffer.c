#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

enum { LONGEST_VARINT = 10 };

uint8_t *vp_buffer_room(vp_buffer *buffer, size_t size) {
    if (size >= buffer->capacity - buffer->size &&
        (size > SIZE_MAX / 2 ||
         !vp_array_grow((void **)&buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1))) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->bytes + buffer->size;
}

void vp_buffer_add(vp_buffer *buffer, const void *bytes, size_t size) {
    uint8_t *room = vp_buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, bytes, size);
        buffer->size += size;
    }
}

void vp_buffer_add_byte(vp_buffer *buffer, uint8_t byte) {
    if (buffer->capacity - buffer->size > 1 || vp_buffer_room(buffer, 1))
        buffer->bytes[buffer->size++] = byte;
}

void vp_buffer_add_text(vp_buffer *buffer, const char *text) {
    vp_buffer_add(buffer, text, strlen(text));
}

void vp_buffer_add_varint(vp_buffer *buffer, uint64_t value) {
    uint8_t *next = vp_buffer_room(buffer, LONGEST_VARINT);
    if (!next)
        return;
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    buffer->size = (size_t)(next - buffer->bytes);
}

void vp_buffer_printf(vp_buffer *buffer, const char *format, ...) {
    for (size_t wanted = 128;;) {
        char *room = (char *)vp_buffer_room(buffer, wanted);
        if (!room)
            return;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(room, wanted + 1, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)length <= wanted) {
            buffer->size += (size_t)length;
            return;
        }
        wanted = (size_t)length;
    }
}

const char *vp_buffer_text(vp_buffer *buffer) {
    uint8_t *end = vp_buffer_room(buffer, 0);
    if (!end || buffer->failed)
        return "";
    *end = 0;
    return (const char *)buffer->bytes;
}

void vp_buffer_free(vp_buffer *buffer) {
    free(buffer->bytes);
    *buffer = (vp_buffer){0};
}

void vp_buffer_add_decimal(vp_buffer *buffer, uint64_t number) {
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    uint8_t *room = vp_buffer_room(buffer, digits);
    if (!room)
        return;
    buffer->size += digits;
    for (; digits--; number /= 10)
        room[digits] = (uint8_t)('0' + number % 10);
}
