#include "cli/run.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/pypy_parts.h"
#include "formats/vmprof/vmprof.h"
#include "platform/files.h"
#include "platform/launch.h"
#include "platform/lending.h"

/* For helpers that end only because the command has, such as a fork server. */
#define STRAGGLERS_NS (500 * VP_MILLISECOND)

const vp_option vp_sampling_options[] = {
    {"period", 'p', "SECONDS", "CPU time between a thread's samples (default: 0.00099)"},
    {"no-native", 'n', NULL, "leave native frames out"},
    {"no-waits", 0, NULL, "record CPU time alone, and not where threads wait"},
    {"plumbing", 0, NULL, "keep the interpreter's own native frames"},
    {0},
};

bool vp_read_sampling_options(const vp_arguments *arguments, vp_settings *settings,
                              vp_error *error) {
    *settings = (vp_settings){.period = VMPROF_DEFAULT_PERIOD, .fd = -1};
    settings->flags = (vp_option_value(arguments, "no-native") ? VMPROF_NO_NATIVE : 0) |
                      (vp_option_value(arguments, "no-waits") ? VMPROF_NO_WAITS : 0) |
                      (vp_option_value(arguments, "plumbing") ? VMPROF_PLUMBING : 0);
    return (vp_option_number(arguments, "period", -HUGE_VAL, HUGE_VAL, &settings->period, error) &&
            vp_check_period(settings->period, error)) ||
           vp_fail(error, "the period must be at least 1e-06 and under 1 second, not %s",
                   vp_option_value(arguments, "period"));
}

static bool prepare_environment(uint32_t pid, void *context, vp_error *error) {
    vp_settings *settings = context;
    settings->root = pid;
    vp_buffer text = {0};
    vp_settings_to_text(settings, &text);
    bool done = vp_inject_recorder(VP_RECORD_VARIABLE, vp_buffer_text(&text), error);
    vp_buffer_free(&text);
    return done;
}

int vp_complain_of_launch(const vp_error *error) {
    enum { CANNOT_RUN = 126, NOT_FOUND = 127 };
    vp_complain(error);
    return error->system_code == ENOENT ? NOT_FOUND : CANNOT_RUN;
}

int vp_run_start(vp_run *run, char *const *command, const char *path) {
    vp_error error;
    if (!vp_shared_file_create(&run->file, path, &error))
        return vp_complain(&error);
    memcpy(run->settings.path, run->file.path, sizeof run->settings.path);
    vp_lending_prepare(path ? path : run->file.path, run->file.path);
    if (vp_launch(command, prepare_environment, &run->settings, &error)) {
        vp_lending_begin();
        return 0;
    }
    vp_shared_file_discard(&run->file);
    return vp_complain_of_launch(&error);
}

static void append_ending(vp_run *run) {
    vp_recording_file file;
    vp_error ignored;
    if (!vp_recording_file_open(&file, VP_OPEN_JOIN, run->file.path, -1, &ignored))
        return;
    run->recorded |= vp_append_pypy_parts(run->file.path, run->exit.pid, &file.output);
    vp_sink *sink = vp_vmprof_writer(&file.output);
    if (sink) {
        char cpu_ns[32];
        snprintf(cpu_ns, sizeof cpu_ns, "%" PRIu64, run->cpu_ns);
        if (!(run->settings.flags & VP_FOLLOW_ROTATION))
            sink->methods->note(sink, &(vp_note){0, VP_NOTE_RUN_CPU, cpu_ns});
        sink->methods->exit(sink, &run->exit);
        sink->methods->close(sink, &ignored);
    }
    vp_recording_file_close(&file);
}

/* A file that someone has removed may have been written to. */
static bool is_untouched(const char *path) {
    FILE *file = fopen(path, "rb");
    bool empty = file && fgetc(file) == EOF;
    if (file)
        fclose(file);
    return empty;
}

bool vp_run_wait(vp_run *run, uint64_t timeout_ns) {
    bool ended = vp_launch_wait(timeout_ns, &run->exit, &run->cpu_ns);
    if (ended)
        vp_shared_file_await_writers(&run->file, STRAGGLERS_NS);
    run->recorded = run->recorded || !is_untouched(run->file.path);
    if (ended && !(run->settings.flags & VMPROF_CLASSIC))
        append_ending(run);
    return ended;
}

int vp_run_check(const vp_run *run, const char *program) {
    if (run->recorded || run->exit.ending != VP_ENDING_EXITED)
        return 0;
    vp_remark("nothing was recorded: %s cannot be entered, since %s", program,
              vp_why_not_entered());
    return VP_EXIT_FAILURE;
}
