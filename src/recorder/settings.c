#include "recorder/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "platform/door.h"
#include "platform/system.h"

bool vp_check_period(double period, vp_error *error) {
    return (period >= 1e-6 && period < 1) ||
           vp_fail(error,
                   "bad value for 'interval': the period must be at least 1e-06 and under 1 "
                   "second, not %g",
                   period);
}

/* The period is written in microseconds with an exponent, since the decimal point is the locale's.
 */
void vp_settings_to_text(const vp_settings *settings, vp_buffer *text) {
    vp_buffer_printf(text, "%.0fe-6 %u %u %s", settings->period * 1e6, settings->flags,
                     (unsigned)settings->root, settings->path);
}

bool vp_settings_from_environment(vp_settings *settings) {
    const char *text = vp_trusted_environment(VP_RECORD_VARIABLE);
    if (!text)
        return false;
    char *next;
    *settings = (vp_settings){.period = strtod(text, &next), .mode = VP_OPEN_JOIN, .fd = -1};
    settings->flags = (unsigned)strtoul(next, &next, 10);
    settings->root = (uint32_t)strtoul(next, &next, 10);
    vp_error error;
    if (*next != ' ' || !vp_check_period(settings->period, &error))
        return false;
    snprintf(settings->path, sizeof settings->path, "%s", next + 1);
    if (!(settings->flags & VMPROF_CLASSIC))
        return true;
    /* A classic file holds one program: the last that the first process became. */
    settings->mode = VP_OPEN_REPLACE;
    return vp_is_first_process(settings->root);
}

bool vp_environment_allows_attach(void) {
    const char *value = vp_trusted_environment(VP_ATTACH_VARIABLE);
    return value && *value && strcmp(value, "0") != 0;
}
