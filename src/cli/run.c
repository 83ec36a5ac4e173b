#include "cli/run.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/pypy_parts.h"
#include "formats/vmprof/vmprof.h"
#include "platform/launch.h"
#include "platform/perf_clock.h"
#include "platform/system.h"
#include "recorder/heap.h"

/* For helpers that end only because the command has, such as a fork server. */
#define STRAGGLERS_NS (500 * VP_MILLISECOND)
/* A command that fails with less work done than this never got going, as when its script is
 * missing. An interpreter starts well within both limits, even from a cold disk. */
#define FALSE_START_CPU_NS (150 * VP_MILLISECOND)
#define FALSE_START_NS (2 * VP_SECOND)
/* A signal often ends a short recording on purpose. Nobody means it to end one this short. */
#define KILLED_AT_ONCE_NS (250 * VP_MILLISECOND)

const vp_option vp_sampling_options[] = {
    {"period", 'p', "SECONDS",
     "CPU time between a thread's samples (default: 0.00099, rising to 0.0101 in a long run)"},
    {"heap", 0, NULL, "also sample allocations, for --peak, --live and --allocated"},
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
                      (vp_option_value(arguments, "heap") ? VMPROF_HEAP : 0) |
                      (vp_option_value(arguments, "plumbing") ? VMPROF_PLUMBING : 0) |
                      (vp_option_value(arguments, "period") ? 0 : VMPROF_FALLING_RATE);
    if (!vp_heap_check_flags(settings->flags, error))
        return false;
    return (vp_option_number(arguments, "period", -HUGE_VAL, HUGE_VAL, &settings->period, error) &&
            vp_check_period(settings->period, error)) ||
           vp_fail(error, "the period must be at least 1e-06 and under 1 second, not %s",
                   vp_option_value(arguments, "period"));
}

static bool prepare_environment(uint32_t pid, void *context, vp_error *error) {
    vp_settings *settings = &((vp_run *)context)->settings;
    settings->root = pid;
    vp_buffer text = {0};
    vp_settings_to_text(settings, &text);
    bool done = vp_inject_recorder(VP_RECORD_VARIABLE, vp_buffer_text(&text), error);
    vp_buffer_free(&text);
    return done;
}

void vp_remark_for_collector(const char *sentence) {
    vp_remark("%s", sentence);
}

int vp_complain_of_launch(const vp_error *error) {
    enum { CANNOT_RUN = 126, NOT_FOUND = 127 };
    vp_complain(error);
    return error->system_code == ENOENT ? NOT_FOUND : CANNOT_RUN;
}

bool vp_create_recording(vp_shared_file *file, const char *path, vp_error *error) {
    if (!vp_shared_file_create(file, path, error))
        return false;
    if (file->displaced)
        vp_remark("another run is being recorded to %s, so this one goes to %s", path, file->path);
    return true;
}

static void clean_up(void *context) {
    vp_shared_file_abandon(&((vp_run *)context)->file);
}

int vp_run_start(vp_run *run, char *const *command, const char *path) {
    vp_error error;
    vp_launch_begin();
    if (!vp_create_recording(&run->file, path, &error)) {
        vp_launch_end();
        return vp_complain(&error);
    }
    run->command = command;
    run->start_ns = vp_monotonic_ns();
    memcpy(run->settings.path, run->file.path, sizeof run->settings.path);
    run->settings.flags |= vp_perf_clock_is_allowed() ? VP_PERF_IS_ALLOWED : 0;
    run->collector.tell_user = vp_remark_for_collector;
    vp_launch_hooks hooks = {prepare_environment, clean_up, run->file.location.folder.fd, run};
    bool has_collector =
        vp_service_start(&run->collector, VP_SERVE_RUN, &run->settings, run->file.fd, &error);
    run->settings.collector.pid = run->collector.pid;
    if (has_collector && vp_launch(command, &hooks, &error)) {
        vp_launch_release_descriptors(run->kept, run->kept_count);
        return 0;
    }
    vp_service_finish(&run->collector, 0);
    vp_shared_file_discard(&run->file);
    vp_launch_end();
    return has_collector ? vp_complain_of_launch(&error) : vp_complain(&error);
}

/* Whether anything was recorded. If not, adds to `cause` what is known for certain of why. */
static bool was_recorded(const vp_run *run, vp_buffer *cause) {
    if (run->recorded || vp_file_stat(run->file.fd).size)
        return true;
    if (cause)
        vp_add_why_not_entered(cause, run->command[0]);
    return false;
}

/* Whether processes of the run are still being recorded, now that the command has ended. */
static bool processes_remain(vp_run *run) {
    return run->settings.collector.name ? vp_service_finish(&run->collector, STRAGGLERS_NS)
                                        : !vp_shared_file_await_writers(&run->file, STRAGGLERS_NS);
}

/* A process with a collector of its own notices by itself that the path leads to a new file. */
bool vp_run_rotate(vp_run *run, const char *segment, vp_error *error) {
    run->recorded = was_recorded(run, NULL);
    if (!vp_shared_file_rotate(&run->file, segment, error))
        return false;
    vp_service_rotate(&run->collector, run->file.fd);
    return true;
}

static bool append_ending(vp_run *run, vp_error *error) {
    vp_sink *sink = vp_vmprof_writer(&run->file.output);
    if (!sink)
        return vp_fail_memory(error);
    char cpu_ns[32];
    snprintf(cpu_ns, sizeof cpu_ns, "%" PRIu64, run->cpu_ns);
    if (!(run->settings.flags & VP_FOLLOW_ROTATION))
        sink->methods->note(sink, &(vp_note){0, VP_NOTE_RUN_CPU, cpu_ns});
    sink->methods->exit(sink, &run->exit);
    return sink->methods->close(sink, error);
}

bool vp_run_wait(vp_run *run, uint64_t timeout_ns) {
    bool ended = vp_launch_wait(timeout_ns, &run->exit, &run->cpu_ns);
    run->wall_ns = vp_monotonic_ns() - run->start_ns;
    vp_service_hear(&run->collector);
    run->outlived = ended && processes_remain(run);
    run->recorded = was_recorded(run, NULL);
    if (run->recorded && run->wall_ns >= FALSE_START_NS)
        vp_shared_file_keep(&run->file);
    bool ran_pypy = ended && !(run->settings.flags & VMPROF_CLASSIC) &&
                    vp_append_pypy_parts(&run->file, run->exit.pid);
    run->recorded |= ran_pypy;
    if (ran_pypy && run->settings.flags & VMPROF_HEAP)
        vp_remark("PyPy's heap cannot be sampled, so the profile has only its time");
    return ended;
}

/* By the statuses with which interpreters and shells say so. */
static bool never_got_going(const vp_run *run) {
    int status = run->exit.code;
    if (run->cpu_ns >= FALSE_START_CPU_NS)
        return false;
    if (run->exit.ending == VP_ENDING_KILLED)
        return status == SIGINT && run->wall_ns < KILLED_AT_ONCE_NS;
    return (status == 1 || status == 2 || status == 126 || status == 127) &&
           run->wall_ns < FALSE_START_NS && !run->checked_already;
}

bool vp_run_settle(vp_run *run, const char *replaced) {
    vp_buffer cause = {0};
    vp_error error;
    bool recorded = was_recorded(run, &cause);
    if (!(run->settings.flags & VMPROF_CLASSIC) && !append_ending(run, &error) && !cause.size)
        vp_buffer_add_text(&cause, error.message);
    /* Of a program that was killed before its first write, the ending is all there is to keep. */
    bool keep = recorded ? !replaced || !never_got_going(run)
                         : !replaced && !cause.size && run->exit.ending == VP_ENDING_KILLED;
    if (keep)
        vp_shared_file_keep(&run->file);
    else
        vp_shared_file_discard(&run->file);
    if (!keep && recorded)
        vp_remark("the command failed at once, so %s is left as it was", replaced);
    else if (!keep)
        vp_remark("nothing was recorded%s%s", cause.size ? ": " : "", vp_buffer_text(&cause));
    vp_buffer_free(&cause);
    return keep;
}
