/* This process's environment variables. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Moves a variable's value to `value`, so that neither children nor the process list show it. */
void vp_take_from_environment(const char *name, vp_buffer *value);

/* False when memory ran out. */
bool vp_set_environment(const char *name, const char *value);
/* What separates the entries of a list such as PATH. */
extern const char vp_path_list_separator;
