#include "recorder/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "platform/system.h"
#include "recorder/attach_listener.h"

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
    const vp_collector_address *collector = &settings->collector;
    vp_buffer_printf(
        text,
        "%.0fe-6 %u %" PRIu32 " %" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx32 ":%" PRIx32 " %s",
        settings->period * 1e6, settings->flags, settings->root, collector->name,
        collector->token[0], collector->token[1], collector->pid, collector->user, settings->path);
}

static uint64_t take_field(char **next) {
    return strtoull(*next + (**next == ':'), next, 16);
}

bool vp_settings_from_text(const char *text, vp_settings *settings) {
    char *next;
    *settings = (vp_settings){.period = strtod(text, &next), .mode = VP_OPEN_JOIN, .fd = -1};
    settings->flags = (unsigned)strtoul(next, &next, 10);
    settings->root = (uint32_t)strtoul(next, &next, 10);
    vp_collector_address *collector = &settings->collector;
    collector->name = take_field(&next);
    collector->token[0] = take_field(&next);
    collector->token[1] = take_field(&next);
    collector->pid = (uint32_t)take_field(&next);
    collector->user = (uint32_t)take_field(&next);
    vp_error error;
    if (*next != ' ' || !vp_check_period(settings->period, &error))
        return false;
    memcpy(settings->path, next + 1, strnlen(next + 1, sizeof settings->path - 1));
    return true;
}

bool vp_settings_from_environment(vp_settings *settings) {
    const char *text = vp_trusted_environment(VP_RECORD_VARIABLE);
    if (!text || !vp_settings_from_text(text, settings))
        return false;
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
