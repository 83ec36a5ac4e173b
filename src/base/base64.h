/* Bytes as text. */
#pragma once

#include "base/buffer.h"

/* The standard alphabet, padded, on one line. */
void vp_add_base64(vp_buffer *buffer, const void *bytes, size_t size);
