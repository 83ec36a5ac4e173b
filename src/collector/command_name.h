#pragma once

#include "base/buffer.h"

/* Adds a short name for a command, such as "python app.py" or "python -m http.server". Arguments
 * can hold secrets, so the name takes from them only the script or module that is run. They come
 * each followed by a NUL. */
void vp_add_command_name(vp_buffer *name, const char *arguments, size_t size);
