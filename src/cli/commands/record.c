#include <stdio.h>

#include "cli/destination.h"
#include "cli/push/push_target.h"
#include "cli/rotation.h"
#include "cli/run.h"
#include "platform/launch.h"
#include "recorder/heap.h"

static void plan(vp_run *run, const vp_destination *to) {
    const vp_arguments *arguments = to->arguments;
    /* It is `python -m vmprof` that asks for the classic format, and it looks for its script. */
    run->checked_already = vp_option_value(arguments, "classic");
    if (to->classic)
        run->settings.flags |= VMPROF_CLASSIC | VMPROF_NO_WAITS |
                               (vp_option_value(arguments, "lines") ? VMPROF_LINES : 0) |
                               (vp_option_value(arguments, "mem") ? VMPROF_MEMORY : 0);
    /* Its readers take every sample to weigh the same. */
    if (to->classic)
        run->settings.flags &= ~(unsigned)VMPROF_FALLING_RATE;
    if (to->summary || to->view)
        run->kept[run->kept_count++] = fileno(stdout);
    if (to->output)
        run->kept[run->kept_count++] = vp_descriptor_named(to->output);
}

static int record(vp_run *run, vp_destination *to) {
    int status = vp_run_start(run, to->arguments->operands, to->direct ? to->output : NULL);
    if (status)
        return status;
    while (!vp_run_wait(run, VP_SECOND)) {
    }
    vp_file_facts earlier = to->direct ? run->file.earlier : to->location.found;
    bool kept = vp_run_settle(run, earlier.size ? to->output : NULL);
    vp_launch_end();
    if (kept && run->outlived && (!to->direct || to->summary || to->view))
        vp_remark("processes of the run are still going, so %s lacks the rest of their work%s",
                  to->output && !to->direct ? to->output : "the report",
                  to->direct ? "" : ": only a .vmprof output is written until they end");
    if (kept)
        vp_destination_deliver(to, &run->file);
    return vp_end_like(&run->exit);
}

static int run(const vp_arguments *arguments) {
    static vp_run launched;
    vp_destination to;
    vp_error error;
    if (!arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "record needs a command to run");
    if (!vp_read_sampling_options(arguments, &launched.settings, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (vp_option_value(arguments, "requests"))
        launched.settings.flags |= VP_REQUESTS;
    vp_launch_note_descriptors();
    if (vp_wants_rotation(arguments))
        return vp_record_rotating(arguments, &launched);
    if (!vp_destination_plan(&to, arguments, &error))
        return vp_complain(&error);
    if (to.classic && launched.settings.flags & VP_REQUESTS)
        return vp_complain_of_usage(
            arguments->command, "a classic file cannot hold requests: record to a .vmprof file");
    plan(&launched, &to);
    if (!vp_heap_check_flags(launched.settings.flags, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    return record(&launched, &to);
}

static const vp_option options[] = {
    {"requests", 0, NULL, "time each web request, and label it with its route"},
    {"classic", 0, NULL, "record the first process alone, as the original vmprof did"},
    {"lines", 0, NULL, "with --classic, add lines"},
    {"mem", 0, NULL, "with --classic, add resident memory"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof record -- python app.py", "Record a Python program to " VP_DEFAULT_PROFILE "."},
    {"vmprof record -s -- ./a.out", "Profile a native program, and print the report."},
    {"vmprof record --requests -- uvicorn app:app", "Record a web application, route by route."},
    {"vmprof record --heap -s -- python job.py", "Report on its time and its memory, in one run."},
    {"vmprof record -p 0.0101 -o web.vmprof -- gunicorn -w 4 app:app",
     "Record a server and its workers at 99 Hz."},
    {"vmprof record -p 0.0101 -o web.vmprof --max-disk 1G -- gunicorn app:app",
     "Record for good, a file a minute, keeping the newest gigabyte."},
    {0},
};

const vp_command vp_record_command = {
    .name = "record",
    .operands = "-- COMMAND...",
    .summary = "profile a command and its children",
    .description = "Runs the command unchanged, and records every thread of it and of its children "
                   "into one file. Its arguments, streams, signals and exit status pass through.",
    .options = {vp_destination_options, options, vp_sampling_options, vp_rotation_options,
                vp_push_options},
    .examples = examples,
    .operands_end_options = true,
    .run = run,
};
