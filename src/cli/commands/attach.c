#include <math.h>

#include "cli/attachment.h"
#include "cli/destination.h"
#include "cli/run.h"
#include "platform/system.h"
#include "platform/terminal.h"

static bool add_processes(vp_attachment *attachment, char *const *words, vp_error *error) {
    for (uint32_t pid; *words; words++) {
        if (!vp_parse_pid(*words, &pid))
            return vp_fail(error, "'%s' is no process id", *words);
        if (!vp_attachment_add(attachment, pid, error))
            return false;
    }
    return true;
}

static void stay(vp_attachment *attachment, double seconds) {
    for (uint64_t start = vp_monotonic_ns();
         !atomic_load(&vp_interrupted) && vp_attachment_goes_on(attachment);) {
        double left = seconds - (double)(vp_monotonic_ns() - start) / 1e9;
        if (left <= 0)
            return;
        vp_wait_on(&vp_interrupted, 0, (uint64_t)(VP_MIN(left, 0.2) * 1e9));
    }
}

static int record(const vp_arguments *arguments, vp_attachment *attachment, double seconds) {
    vp_destination destination;
    vp_shared_file file;
    vp_error error;
    vp_catch_interrupts();
    if (!vp_destination_plan(&destination, arguments, &error) ||
        !vp_create_recording(&file, destination.direct ? destination.output : NULL, &error))
        return vp_complain(&error);
    attachment->output = file.fd;
    if (!vp_attachment_begin(attachment, &error)) {
        vp_shared_file_discard(&file);
        return vp_complain(&error);
    }
    vp_shared_file_keep(&file);
    if (vp_terminal_of(stderr).present && !vp_option_value(arguments, "quiet"))
        vp_remark("recording; Ctrl-C ends it");
    stay(attachment, seconds);
    int status = vp_attachment_end(attachment, &error) ? 0 : vp_complain(&error);
    return vp_destination_deliver(&destination, &file) | status;
}

static int attach(const vp_arguments *arguments) {
    vp_attachment attachment = {VP_SERVE_ATTACH, vp_option_value(arguments, "children") != NULL};
    vp_error error;
    double seconds = HUGE_VAL;
    if (!arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "attach needs the id of a process");
    if (!vp_attachment_read_options(&attachment, arguments, &error) ||
        !vp_option_number(arguments, "duration", 0.001, 1e9, &seconds, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    int status = add_processes(&attachment, arguments->operands, &error)
                     ? record(arguments, &attachment, seconds)
                     : vp_complain(&error);
    vp_attachment_free(&attachment);
    return status;
}

static const vp_option options[] = {
    {"duration", 'd', "SECONDS", "how long to record (default: until Ctrl-C, or the process ends)"},
    {"children", 0, NULL, "also record its descendants, present and future"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof attach -d 10 -s 4321", "Record process 4321 for ten seconds, and print the report."},
    {"vmprof attach --children -o web.vmprof 4321",
     "Record a server and its workers until Ctrl-C."},
    {0},
};

const vp_command vp_attach_command = {
    .name = "attach",
    .operands = "PID...",
    .summary = "profile a process that is already running",
    .description = "Records every thread of your own running processes, and then leaves them as "
                   "they were. They need no preparation, and are sampled from outside, by default "
                   "99 times a second. One that was started with `vmprof attachable` samples "
                   "itself, as under `vmprof record`.",
    .options = {options, vp_destination_options, vp_sampling_options, vp_attachment_options},
    .examples = examples,
    .run = attach,
};
