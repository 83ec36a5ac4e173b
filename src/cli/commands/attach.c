#include <math.h>

#include "cli/destination.h"
#include "cli/run.h"
#include "cli/visit.h"
#include "platform/system.h"
#include "platform/terminal.h"

typedef VP_ARRAY(vp_target *) target_list;

static bool open_targets(const vp_arguments *arguments, target_list *targets, vp_error *error) {
    if (!vp_array_reserve(targets, arguments->operand_count))
        return vp_fail_memory(error);
    for (char **word = arguments->operands; *word; word++) {
        uint32_t pid;
        if (!vp_parse_pid(*word, &pid))
            return vp_fail(error, "'%s' is no process id", *word);
        vp_target *target = vp_target_open(pid, error);
        if (!target)
            return false;
        targets->items[targets->count++] = target;
    }
    return true;
}

static bool any_goes_on(const target_list *targets) {
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i]->methods->visit_goes_on(targets->items[i]))
            return true;
    return false;
}

static void stay(const target_list *targets, double seconds) {
    for (uint64_t start = vp_monotonic_ns();
         !atomic_load(&vp_interrupted) && any_goes_on(targets);) {
        double left = seconds - (double)(vp_monotonic_ns() - start) / 1e9;
        if (left <= 0)
            return;
        vp_wait_on(&vp_interrupted, 0, (uint64_t)(VP_MIN(left, 0.1) * 1e9));
    }
}

static int end_visits(const target_list *targets) {
    int status = 0;
    vp_error error;
    for (size_t i = 0; i < targets->count; i++)
        if (!vp_end_visit(targets->items[i], &error))
            status = vp_complain(&error);
    return status;
}

static int record(const vp_arguments *arguments, const target_list *targets,
                  const vp_settings *settings, double seconds) {
    vp_destination destination;
    vp_shared_file file;
    vp_error error;
    vp_catch_interrupts();
    if (!vp_destination_plan(&destination, arguments, &error) ||
        !vp_create_recording(&file, destination.direct ? destination.output : NULL, &error))
        return vp_complain(&error);
    for (size_t i = 0; i < targets->count; i++) {
        if (!vp_enter_and_visit(arguments, targets->items[i], settings, file.path, NULL, &error)) {
            end_visits(targets);
            vp_shared_file_discard(&file);
            return vp_complain(&error);
        }
    }
    vp_shared_file_keep(&file);
    if (vp_terminal_of(stderr).present && !vp_option_value(arguments, "quiet"))
        vp_remark("recording; Ctrl-C ends it");
    stay(targets, seconds);
    int status = end_visits(targets);
    return vp_destination_deliver(&destination, &file) | status;
}

static int attach(const vp_arguments *arguments) {
    vp_settings settings;
    vp_error error;
    double seconds = HUGE_VAL;
    if (!arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "attach needs the id of a process");
    if (!vp_read_sampling_options(arguments, &settings, &error) ||
        !vp_option_number(arguments, "duration", 0.001, 1e9, &seconds, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    target_list targets = {0};
    int status = open_targets(arguments, &targets, &error)
                     ? record(arguments, &targets, &settings, seconds)
                     : vp_complain(&error);
    for (size_t i = 0; i < targets.count; i++)
        targets.items[i]->methods->close(targets.items[i]);
    vp_array_free(&targets);
    return status;
}

static const vp_option options[] = {
    {"duration", 'd', "SECONDS", "how long to record (default: until Ctrl-C, or the process ends)"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof attach -d 10 -s 4321", "Record process 4321 for ten seconds, and print the report."},
    {"vmprof attach -o web.vmprof $(pgrep -P 4321)", "Record a server's workers until Ctrl-C."},
    {0},
};

const vp_command vp_attach_command = {
    .name = "attach",
    .operands = "PID...",
    .summary = "profile a process that is already running",
    .description = "Records every thread of your own running processes, and then leaves them as "
                   "they were. CPython 3.14 and later needs no preparation. Any other program must "
                   "have been started with `vmprof attachable` or VMPROF_ATTACH=1.",
    .options = {options, vp_destination_options, vp_sampling_options, vp_entering_options},
    .examples = examples,
    .run = attach,
};
