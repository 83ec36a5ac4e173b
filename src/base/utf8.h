/* Names from a profiled program are any bytes, and most outputs must be UTF-8. */
#pragma once

#include "base/buffer.h"

/* The size of the well-formed character at the start of `text`, which ends in a NUL; else 0. */
size_t vp_utf8_size(const char *text);
/* Adds `text`, with U+FFFD for each byte that is no part of a character. */
void vp_buffer_add_utf8(vp_buffer *buffer, const char *text);
