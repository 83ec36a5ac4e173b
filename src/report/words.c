#include "report/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/short_name.h"
#include "base/text.h"
#include "profile/origin.h"

/* A C++ name can be thousands of bytes long, and would fill the screen. */
enum { LONGEST_NAME = 70 };

const char *vp_say(vp_summary *summary, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *kept = vp_intern_text(&summary->texts, text);
    summary->failed |= !kept;
    return kept ? kept : "";
}

static int decimals_for(double value) {
    return value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
}

const char *vp_say_rough_time(vp_summary *summary, uint64_t ns, uint64_t margin_ns) {
    uint64_t unit_ns = VP_MILLISECOND / 100;
    while (unit_ns <= margin_ns / 5 && unit_ns <= ns / 10)
        unit_ns *= 10;
    ns = (ns + unit_ns / 2) / unit_ns * unit_ns;
    bool in_seconds = (double)ns >= 999.5e6;
    int known = 0;
    for (uint64_t unit = in_seconds ? VP_SECOND : VP_MILLISECOND; unit > unit_ns; unit /= 10)
        known++;
    double value = (double)ns / (in_seconds ? 1e9 : 1e6);
    int wanted = in_seconds           ? decimals_for(value)
                 : ns && value < 9.95 ? decimals_for(value * 10)
                                      : 0;
    return vp_say(summary, "%.*f %s", VP_MIN(wanted, known), value, in_seconds ? "s" : "ms");
}

const char *vp_say_time(vp_summary *summary, uint64_t ns) {
    return vp_say_rough_time(summary, ns, 0);
}

const char *vp_say_share(vp_summary *summary, double share) {
    if (share > 0 && share <= 0.005)
        return "<1%";
    /* Rounding must not turn nearly all into all. */
    return vp_say(summary, "%.0f%%", share > 0.99 && share < 0.999 ? 99 : share * 100);
}

const char *vp_say_rough_bytes(vp_summary *summary, uint64_t bytes, uint64_t margin) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes, error = (double)margin;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < VP_COUNT(units); unit++) {
        value /= 1024;
        error /= 1024;
    }
    int decimals = !unit || value >= 9.95     ? 0
                   : unit > 2 && error < 0.05 ? 2
                                              : error < 0.5 || unit > 2 || value < 1.95;
    return bytes ? vp_say(summary, "%.*f %s", decimals, value, units[unit]) : "0 MiB";
}

const char *vp_say_bytes(vp_summary *summary, uint64_t bytes) {
    return vp_say_rough_bytes(summary, bytes, bytes / 19);
}

const char *vp_say_weight(vp_summary *summary, uint64_t weight, uint64_t margin) {
    return summary->profile->metric.is_bytes ? vp_say_rough_bytes(summary, weight, margin)
                                             : vp_say_rough_time(summary, weight, margin);
}

const char *vp_weight_name(const vp_summary *summary) {
    return summary->profile->metric.is_bytes ? "size" : "time";
}

const char *vp_say_count(vp_summary *summary, uint64_t count, const char *noun) {
    const char *plural = count == 1 ? "" : vp_ends_with(noun, "s") ? "es" : "s", *thousands = "";
    for (; count >= 1000; count /= 1000)
        thousands = vp_say(summary, ",%03u%s", (unsigned)(count % 1000), thousands);
    return vp_say(summary, "%u%s %s%s", (unsigned)count, thousands, noun, plural);
}

const char *vp_say_briefly(vp_summary *summary, const char *text, size_t width) {
    vp_buffer fitted = {0};
    vp_add_fitted_name(&fitted, text, width);
    text = vp_say(summary, "%s", vp_buffer_text(&fitted));
    vp_buffer_free(&fitted);
    return text;
}

/* In a name such as _json.cpython-313-x86_64-linux-gnu.so, the tag would crowd the module out. */
static const char *without_abi_tag(vp_summary *summary, const char *module) {
    const char *tag = strstr(module, ".cpython-");
    return tag && tag > module ? vp_say(summary, "%.*s", (int)(tag - module), module) : module;
}

const char *vp_say_location(vp_summary *summary, vp_id id, uint32_t line) {
    const vp_function *function = &summary->profile->functions.items[id];
    const char *module = vp_base_name(summary->profile->modules.items[function->module].path);
    if (!strcmp(function->kind, VP_KIND_MARKER))
        return "";
    if (*module || !*function->file)
        return vp_starts_with(function->name, module)
                   ? ""
                   : vp_say_briefly(summary, without_abi_tag(summary, module), LONGEST_NAME);
    const char *file = vp_say_briefly(summary, vp_short_path(function->file), LONGEST_NAME);
    return line ? vp_say(summary, "%s:%" PRIu32, file, line) : file;
}

static const char *say_place(vp_summary *summary, vp_id function, uint32_t line) {
    const char *name = summary->profile->functions.items[function].name;
    const char *location = vp_say_location(summary, function, line);
    name = *name ? vp_say_briefly(summary, name, LONGEST_NAME) : "[unknown]";
    return *location ? vp_say(summary, "%s (%s)", name, location) : name;
}

const char *vp_say_function(vp_summary *summary, vp_id function) {
    return say_place(summary, function, summary->profile->functions.items[function].line);
}

const char *vp_say_frame(vp_summary *summary, vp_id id) {
    const vp_frame *frame = &summary->profile->frames.items[id];
    return frame->line ? say_place(summary, frame->function, frame->line)
                       : vp_say_function(summary, frame->function);
}

const char *vp_say_import(vp_summary *summary, vp_id frame) {
    const char *name = vp_frame_function(summary->profile, frame)->name + strlen(VP_IMPORT_MARKER);
    return vp_say(summary, "%.*s", (int)strcspn(name, "]"), name);
}

const char *vp_say_process_of(vp_summary *summary, vp_id thread) {
    const vp_profile *profile = summary->profile;
    const vp_process *process = &profile->processes.items[profile->threads.items[thread].process];
    if (summary->processes.count < 2)
        return "";
    return vp_say(summary, " of process %" PRIu32 " (%s)", process->pid,
                  vp_say_briefly(summary, process->command, 30));
}

const char *vp_say_thread(vp_summary *summary, vp_id id) {
    const vp_thread *thread = &summary->profile->threads.items[id];
    const vp_process *process = &summary->profile->processes.items[thread->process];
    const char *name = thread->tid && thread->tid == process->pid ? "the main thread"
                       : *thread->name ? vp_say(summary, "thread \"%s\"",
                                                vp_say_briefly(summary, thread->name, LONGEST_NAME))
                                       : vp_say(summary, "thread %" PRIu64, thread->tid);
    return vp_say(summary, "%s%s", name, vp_say_process_of(summary, id));
}

const char *vp_say_ending(vp_summary *summary, const vp_status *status) {
    /* Only the signals that have the same number on every Unix are named. */
    static const char *const signals[] = {[1] = "HUP",   [2] = "INT",   [3] = "QUIT", [4] = "ILL",
                                          [6] = "ABRT",  [8] = "FPE",   [9] = "KILL", [11] = "SEGV",
                                          [13] = "PIPE", [14] = "ALRM", [15] = "TERM"};
    switch (status->ending) {
    case VP_ENDING_NONE:
        return status->time_ns ? "cut off" : "";
    case VP_ENDING_STOPPED:
        return "recording stopped";
    case VP_ENDING_EXITED:
        return vp_say(summary, "exited with %" PRId32, status->code);
    case VP_ENDING_GONE:
        return "ended";
    case VP_ENDING_EXEC:
        return "ran another program";
    default:
        return (uint32_t)status->code < VP_COUNT(signals) && signals[status->code]
                   ? vp_say(summary, "killed by SIG%s", signals[status->code])
                   : vp_say(summary, "killed by signal %" PRId32, status->code);
    }
}
