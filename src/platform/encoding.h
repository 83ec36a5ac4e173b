/* Text in other encodings. */
#pragma once

#include "base/buffer.h"

/* Appends the text as UTF-8. False if the encoding is unknown, or the bytes are not in it. */
bool vp_add_decoded(vp_buffer *utf8, const char *encoding, const void *bytes, size_t size);
