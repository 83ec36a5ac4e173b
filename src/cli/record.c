#include <stdio.h>
#include <string.h>

#include "cli/inputs.h"
#include "cli/push_target.h"
#include "cli/report.h"
#include "cli/rotation.h"
#include "cli/run.h"
#include "cli/view.h"
#include "platform/files.h"
#include "platform/launch.h"
#include "platform/system.h"
#include "platform/terminal.h"

/* A command that fails with less work done than this never got going, as when its script is
 * missing. Its profile is not worth the one that was there. */
#define FALSE_START_CPU_NS (150 * VP_MILLISECOND)
#define FALSE_START_NS (2 * VP_SECOND)

typedef struct {
    const vp_arguments *arguments;
    const char *output; /* NULL if no file is to be kept */
    const vp_format *format;
    bool summary, view;
    bool direct; /* the processes write the output themselves */
    vp_run run;
} recording;

static bool plan(recording *self, vp_error *error) {
    const vp_arguments *arguments = self->arguments;
    const vp_format *classic = vp_format_named("classic");
    bool wants_classic = vp_option_value(arguments, "classic");
    self->summary = vp_option_value(arguments, "summary");
    self->view = vp_option_value(arguments, "view");
    self->output = vp_option_value(arguments, "output");
    if (!self->output && (self->summary || self->view))
        return true;
    if (!self->output)
        self->output = VP_DEFAULT_PROFILE;
    self->format = vp_format_for_path(self->output);
    if (!self->format)
        self->format = wants_classic ? classic : vp_formats;
    wants_classic = wants_classic && self->format == classic;
    self->direct = vp_can_be_shared(self->output) && (self->format == vp_formats || wants_classic);
    if (wants_classic)
        self->run.settings.flags |= VMPROF_CLASSIC | VMPROF_NO_WAITS |
                                    (vp_option_value(arguments, "lines") ? VMPROF_LINES : 0) |
                                    (vp_option_value(arguments, "mem") ? VMPROF_MEMORY : 0);
    /* Better to learn now than after the run. A pipe is left alone: its reader would see an end. */
    if (self->direct || !(vp_can_be_shared(self->output) || vp_is_directory(self->output)))
        return true;
    vp_output *trial = vp_replacement_open(self->output, error);
    if (trial)
        vp_replacement_close(trial, false, error);
    return trial;
}

static int present(recording *self) {
    const char *path = self->run.file.path;
    vp_error error;
    vp_show_progress();
    vp_profile *profile = vp_load(&path, 1, &error);
    vp_write_options options = vp_write_options_of(self->arguments);
    if (profile && profile->processes.count > 1)
        options.title = profile->processes.items[1].command;
    bool saved = profile && (self->direct || !self->output ||
                             vp_save(profile, self->output, self->format, &options, &error));
    int status = saved ? 0 : vp_complain(&error);
    if (profile && self->summary)
        status |= vp_print_summary(profile);
    if (profile && self->view)
        status |= vp_view_profile(profile, &options, NULL, true);
    vp_profile_free(profile);
    if (!self->direct && saved)
        vp_shared_file_discard(&self->run.file);
    else if (!self->direct)
        vp_remark("the recording is in %s", path);
    return status;
}

static bool failed(const vp_exit *exit) {
    return exit->ending != VP_ENDING_EXITED || exit->code;
}

/* By the statuses with which interpreters and shells say so. `python -m vmprof`, which asks for the
 * classic format, has looked for its script already. */
static bool never_got_going(const recording *self) {
    int status = self->run.exit.ending == VP_ENDING_EXITED ? self->run.exit.code : 0;
    return (status == 1 || status == 2 || status == 126 || status == 127) &&
           self->run.cpu_ns < FALSE_START_CPU_NS && !vp_option_value(self->arguments, "classic");
}

static int finish(recording *self, bool ended_early) {
    vp_run *run = &self->run;
    bool had_output =
        self->direct ? vp_file_size(run->file.backup) : self->output && vp_file_size(self->output);
    if (vp_run_check(run, self->arguments->operands[0])) {
        vp_shared_file_discard(&run->file);
        return VP_EXIT_FAILURE;
    }
    if (had_output && ended_early && never_got_going(self)) {
        vp_shared_file_discard(&run->file);
        vp_remark("the command failed at once, so %s is left as it was", self->output);
        return 0;
    }
    vp_shared_file_keep(&run->file);
    int status = self->direct && !self->summary && !self->view ? 0 : present(self);
    if (!status && self->output && !vp_option_value(self->arguments, "quiet") &&
        vp_terminal_of(stderr).present)
        vp_remark("wrote %s", self->output);
    return status;
}

static int run(const vp_arguments *arguments) {
    static recording self;
    self.arguments = arguments;
    vp_error error;
    if (!arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "record needs a command to run");
    if (!vp_read_sampling_options(arguments, &self.run.settings, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (vp_wants_rotation(arguments))
        return vp_record_rotating(arguments, &self.run);
    if (!plan(&self, &error))
        return vp_complain(&error);
    int status = vp_run_start(&self.run, arguments->operands, self.direct ? self.output : NULL);
    if (status)
        return status;
    vp_release_stream(fileno(stdin));
    if (self.direct && !self.summary && !self.view)
        vp_release_stream(fileno(stdout));

    bool ended_early = vp_run_wait(&self.run, FALSE_START_NS);
    for (bool ended = ended_early; !ended; ended = vp_run_wait(&self.run, VP_SECOND))
        if (self.run.recorded)
            vp_shared_file_keep(&self.run.file);
    status = finish(&self, ended_early);
    return failed(&self.run.exit) ? vp_end_like(&self.run.exit) : status;
}

static const vp_option options[] = {
    {"output", 'o', "FILE",
     "where to write; its ending picks the format (default: " VP_DEFAULT_PROFILE ")"},
    {"summary", 's', NULL, "print the report afterwards; without -o, keep no file"},
    {"view", 0, NULL, "open the viewer afterwards; without -o, keep no file"},
    {"no-source", 0, NULL, "leave source text out of an HTML page"},
    {"quiet", 'q', NULL, "do not say where the profile is"},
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
    .options = {options, vp_sampling_options, vp_rotation_options, vp_push_options},
    .examples = examples,
    .operands_end_options = true,
    .run = run,
};
