#include <stdio.h>
#include <string.h>

#include "cli/destination.h"
#include "cli/push/push_target.h"
#include "cli/rotation.h"
#include "cli/run.h"
#include "platform/files.h"
#include "platform/launch.h"
#include "platform/system.h"

/* A command that fails with less work done than this never got going, as when its script is
 * missing. Its profile is not worth the one that was there. */
#define FALSE_START_CPU_NS (150 * VP_MILLISECOND)
#define FALSE_START_NS (2 * VP_SECOND)

typedef struct {
    vp_destination to;
    vp_run run;
} recording;

static bool plan(recording *self, const vp_arguments *arguments, vp_error *error) {
    if (!vp_destination_plan(&self->to, arguments, error))
        return false;
    if (self->to.classic)
        self->run.settings.flags |= VMPROF_CLASSIC | VMPROF_NO_WAITS |
                                    (vp_option_value(arguments, "lines") ? VMPROF_LINES : 0) |
                                    (vp_option_value(arguments, "mem") ? VMPROF_MEMORY : 0);
    return true;
}

static bool failed(const vp_exit *exit) {
    return exit->ending != VP_ENDING_EXITED || exit->code;
}

/* By the statuses with which interpreters and shells say so. `python -m vmprof`, which asks for the
 * classic format, has looked for its script already. */
static bool never_got_going(const recording *self) {
    int status = self->run.exit.ending == VP_ENDING_EXITED ? self->run.exit.code : 0;
    return (status == 1 || status == 2 || status == 126 || status == 127) &&
           self->run.cpu_ns < FALSE_START_CPU_NS && !vp_option_value(self->to.arguments, "classic");
}

static int finish(recording *self, bool ended_early) {
    vp_run *run = &self->run;
    bool had_output = self->to.direct ? vp_file_size(run->file.backup)
                                      : self->to.output && vp_file_size(self->to.output);
    if (vp_run_check(run, self->to.arguments->operands[0])) {
        vp_shared_file_discard(&run->file);
        return VP_EXIT_FAILURE;
    }
    if (had_output && ended_early && never_got_going(self)) {
        vp_shared_file_discard(&run->file);
        vp_remark("the command failed at once, so %s is left as it was", self->to.output);
        return 0;
    }
    vp_shared_file_keep(&run->file);
    return vp_destination_deliver(&self->to, &run->file);
}

static int run(const vp_arguments *arguments) {
    static recording self;
    vp_error error;
    if (!arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "record needs a command to run");
    if (!vp_read_sampling_options(arguments, &self.run.settings, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (vp_wants_rotation(arguments))
        return vp_record_rotating(arguments, &self.run);
    if (!plan(&self, arguments, &error))
        return vp_complain(&error);
    int status =
        vp_run_start(&self.run, arguments->operands, self.to.direct ? self.to.output : NULL);
    if (status)
        return status;
    vp_release_stream(fileno(stdin));
    if (self.to.direct && !self.to.summary && !self.to.view)
        vp_release_stream(fileno(stdout));

    bool ended_early = vp_run_wait(&self.run, FALSE_START_NS);
    for (bool ended = ended_early; !ended; ended = vp_run_wait(&self.run, VP_SECOND))
        if (self.run.recorded)
            vp_shared_file_keep(&self.run.file);
    status = finish(&self, ended_early);
    return failed(&self.run.exit) ? vp_end_like(&self.run.exit) : status;
}

static const vp_option options[] = {
    {"classic", 0, NULL, "record the first process alone, as the original vmprof did"},
    {"lines", 0, NULL, "with --classic, add lines"},
    {"mem", 0, NULL, "with --classic, add resident memory"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof record -- python app.py", "Record a Python program to " VP_DEFAULT_PROFILE "."},
    {"vmprof record -s -- ./a.out", "Profile a native program, and print the report."},
    {"vmprof record -p 0.0101 -o web.vmprof -- gunicorn -w 4 app:app",
     "Record a server and its workers at 99 Hz."},
    {"vmprof record -p 0.0101 -o profiles/web.vmprof --max-disk 1G -- gunicorn app:app",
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
