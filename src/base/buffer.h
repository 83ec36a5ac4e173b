/* Bytes being put together. Running out of memory sets `failed`: check once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

typedef struct {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed;
} vp_buffer;

/* Room for `size` more bytes, which the caller fills and then adds to `buffer->size`; or NULL. */
uint8_t *vp_buffer_room(vp_buffer *buffer, size_t size);
void vp_buffer_add(vp_buffer *buffer, const void *bytes, size_t size);
void vp_buffer_add_byte(vp_buffer *buffer, uint8_t byte);
void vp_buffer_add_text(vp_buffer *buffer, const char *text);
/* Unsigned LEB128. */
void vp_buffer_add_varint(vp_buffer *buffer, uint64_t value);
/* This is several times as fast as printf, which would take most of an export's time. */
void vp_buffer_add_decimal(vp_buffer *buffer, uint64_t number);
void vp_buffer_printf(vp_buffer *buffer, const char *format, ...) VP_PRINTF(2, 3);
/* The contents as a C string, valid until the next change; "" after a failure. */
const char *vp_buffer_text(vp_buffer *buffer);
void vp_buffer_free(vp_buffer *buffer);
