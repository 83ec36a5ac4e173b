#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

bool vp_fail(vp_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->system_code = 0;
    return false;
}

bool vp_fail_system(vp_error *error, const char *format, ...) {
    error->system_code = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %s",
             strerror(error->system_code));
    return false;
}

bool vp_fail_memory(vp_error *error) {
    vp_fail(error, "out of memory");
    error->system_code = ENOMEM;
    return false;
}

static atomic_uint shortages;

bool vp_count_shortage(void) {
    atomic_fetch_add(&shortages, 1);
    return false;
}

unsigned vp_shortages(void) {
    return atomic_load(&shortages);
}
