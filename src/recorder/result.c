#include "recorder/result.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

/* A library that is loaded late gets only a few hundred bytes of the fast thread-local storage that
 * the shadow stack needs. So threads take turns at these. */
static vp_error errors[32];
static atomic_uint error_count;
static VP_THREAD_LOCAL vp_error *latest;

const char *vmprof_error(void) {
    return latest ? latest->message : "";
}

static vp_error *next_error(void) {
    return latest = &errors[atomic_fetch_add(&error_count, 1) % VP_COUNT(errors)];
}

vmprof_result vp_refuse(vmprof_result result, const char *format, ...) {
    vp_error *error = next_error();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return result;
}

vmprof_result vp_refuse_with(const vp_error *error) {
    *next_error() = *error;
    errno = error->system_code;
    if (error->system_code == ENOMEM)
        return VMPROF_NO_MEMORY;
    return error->system_code ? VMPROF_SYSTEM : VMPROF_INVALID;
}
