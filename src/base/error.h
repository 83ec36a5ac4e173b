/* Why something failed, in one line that a user can act on. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

typedef struct {
    int system_code; /* errno, or 0 when the system was not the cause */
    char message[512];
} vp_error;

/* Each fills `error` and returns false, so that a caller can write `return vp_fail(...)`. */
bool vp_fail(vp_error *error, const char *format, ...) VP_PRINTF(2, 3);
/* Appends the text of the current errno. */
bool vp_fail_system(vp_error *error, const char *format, ...) VP_PRINTF(2, 3);
bool vp_fail_memory(vp_error *error);

/* Arrays, buffers and maps count their failed allocations here. A text that is built from many of
 * them could otherwise lack a part and still look whole. It returns false. */
bool vp_count_shortage(void);
unsigned vp_shortages(void);
