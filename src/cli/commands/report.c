#include "cli/commands/report.h"

#include "cli/inputs.h"
#include "platform/terminal.h"
#include "profile/heap.h"
#include "report/requests_text.h"
#include "report/summary.h"

static int print_report(const vp_arguments *arguments, const vp_profile *profile, size_t limit,
                        size_t slowest) {
    bool json = vp_option_value(arguments, "json") != NULL;
    vp_summary_options wanted = {.wall = vp_option_value(arguments, "wall") != NULL,
                                 .margins_of_totals = json,
                                 .trim_waits = !json,
                                 .slowest = slowest,
                                 .omit_idle = !json && !vp_option_value(arguments, "idle")};
    vp_summary *summary = vp_summarise(profile, wanted);
    vp_terminal terminal = vp_terminal_of(stdout);
    vp_text_options layout = {terminal.columns ? VP_MIN(terminal.columns, 120) : 100, limit,
                              terminal.colour, vp_option_value(arguments, "total") != NULL};
    vp_buffer text = {.failed = !summary};
    if (summary && json)
        vp_summary_add_json(summary, limit, &text);
    else if (summary && slowest)
        vp_add_slowest_requests(summary, layout, &text);
    else if (summary)
        vp_summary_add_text(summary, layout, &text);
    vp_summary_free(summary);
    return vp_print(&text);
}

int vp_print_summary(const vp_profile *profile) {
    return print_report(&(vp_arguments){0}, profile, 0, 0);
}

static int run(const vp_arguments *arguments) {
    vp_error error;
    double limit = 0, slowest = 0;
    if (!vp_option_number(arguments, "limit", 1, 1e9, &limit, &error) ||
        !vp_option_number(arguments, "slowest", 1, 1e6, &slowest, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    vp_heap_view view;
    if (slowest > 0 && vp_wants_heap_view(arguments, &view))
        return vp_complain_of_usage(
            arguments->command,
            "--slowest is about time: to divide --%s by route, add --group-by route",
            vp_heap_view_name(view));
    vp_profile *profile =
        vp_load_inputs(arguments, arguments->operands, arguments->operand_count, &error);
    int status = profile && vp_apply_heap_view(arguments, profile, &error)
                     ? print_report(arguments, profile, (size_t)limit, (size_t)slowest)
                     : vp_complain(&error);
    vp_profile_free(profile);
    return status;
}

static const vp_option options[] = {
    {"json", 0, NULL, "print every figure as JSON"},
    {"limit", 'n', "ROWS", "show this many rows of each table, and not just one screen"},
    {"total", 0, NULL, "rank functions by total time, which includes their callees"},
    {"slowest", 0, "N", "show the N slowest web requests, each with where its time went"},
    {"idle", 0, NULL, "with --wall, count idle workers and idle event loops too"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof report", "Summarise " VP_DEFAULT_PROFILE "."},
    {"vmprof report --wall app.vmprof", "See where the time went, waiting included."},
    {"vmprof report --peak app.vmprof", "See which lines held the memory, after record --heap."},
    {"vmprof report --label route=/cart --from 10 --to 20 app.vmprof",
     "Look at one endpoint, over ten seconds."},
    {"vmprof report --hide site-packages --group-by thread app.vmprof",
     "Charge installed packages to their callers, and split by thread."},
    {0},
};

const vp_command vp_report_command = {
    .name = "report",
    .operands = "[FILE...]",
    .summary = "say in one screen where the time went",
    .description = "Merges profiles, and directories of them, and prints the main findings, the "
                   "hot functions and lines, the waiting, and how far to trust it all. With no "
                   "file it reads " VP_DEFAULT_PROFILE ".",
    .options = {options, vp_view_options, vp_filter_options},
    .examples = examples,
    .run = run,
};
