#include "cli/run.h"
#include "collector/attached.h"

static int run(const vp_arguments *arguments) {
    vp_error error;
    if (!arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "attachable needs a command to run");
    vp_become_attachable(arguments->operands, &error);
    return vp_complain_of_launch(&error);
}

static const vp_example examples[] = {
    {"vmprof attachable -- python3.12 app.py", "Run a program that can be attached to later."},
    {0},
};

const vp_command vp_attachable_command = {
    .name = "attachable",
    .operands = "-- COMMAND...",
    .summary = "run a command so that it can be attached to",
    .description = "Becomes the command, and lets attach, dump and top into it and its children "
                   "even where no debugger is allowed. They then get more samples for less. "
                   "Nothing is recorded until then. The program need not have vmprof installed.",
    .examples = examples,
    .operands_end_options = true,
    .run = run,
};
