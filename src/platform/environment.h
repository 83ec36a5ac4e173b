/* This process's environment variables. */
#pragma once

#include "base/buffer.h"

/* Moves a variable's value to `value`, so that neither children nor the process list show it. */
void vp_take_from_environment(const char *name, vp_buffer *value);
