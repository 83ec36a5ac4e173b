#include "capture/result.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static VP_THREAD_LOCAL vp_error latest;

const char *vmprof_error(void) {
    return latest.message;
}

vmprof_result vp_refuse(vmprof_result result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(latest.message, sizeof latest.message, format, arguments);
    va_end(arguments);
    return result;
}

vmprof_result vp_refuse_with(const vp_error *error) {
    latest = *error;
    errno = error->system_code;
    if (error->system_code == ENOMEM)
        return VMPROF_NO_MEMORY;
    return error->system_code ? VMPROF_SYSTEM : VMPROF_INVALID;
}
