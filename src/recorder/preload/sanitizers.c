#include "vmprof.h"

/* Otherwise a program built with AddressSanitizer refuses to start behind a preloaded library. */
VMPROF_API const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
