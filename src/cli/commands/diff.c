#include "cli/inputs.h"

#include <string.h>

#include "base/text.h"
#include "cli/commands/diff_text.h"
#include "formats/html/html.h"
#include "platform/files.h"
#include "platform/terminal.h"
#include "profile/filter.h"

enum { EXIT_REGRESSION = 3 };

static bool has_time(const vp_profile *profile, bool wall) {
    for (size_t i = 0; i < profile->samples.count; i++)
        if (vp_in_view(&profile->samples.items[i], wall) && profile->samples.items[i].weight_ns)
            return true;
    return false;
}

/* Threads and processes have other ids in each run, so their groups go by name alone. */
static bool drop_ids_from_groups(vp_profile *profile) {
    vp_buffer name = {0};
    bool ok = true;
    for (size_t id = 1; ok && id < profile->functions.count; id++) {
        vp_function *function = &profile->functions.items[id];
        if (strcmp(function->file, VP_GROUP_FILE) != 0 ||
            !(vp_starts_with(function->name, "[thread ") ||
              vp_starts_with(function->name, "[process ")))
            continue;
        const char *space = strchr(function->name, ' ');
        name.size = 0;
        vp_buffer_add(&name, function->name, (size_t)(space - function->name));
        vp_buffer_add_text(&name, space + 1 + strspn(space + 1, "0123456789"));
        const char *kept = vp_profile_text(profile, vp_buffer_text(&name));
        ok = kept && !name.failed;
        function->name = ok ? kept : function->name;
    }
    vp_buffer_free(&name);
    return ok;
}

/* An empty run is refused, since a gate in CI would take it for a great improvement. */
static bool load_runs(const vp_arguments *arguments, bool wall, vp_profile **runs,
                      vp_error *error) {
    for (char *const *path = arguments->operands; *path; path++) {
        if (arguments->operand_count > 2 && !strcmp(*path, "vs"))
            continue;
        *runs = vp_load_inputs(arguments, path, 1, error);
        if (!*runs || !vp_apply_heap_view(arguments, *runs, error))
            return false;
        if (!drop_ids_from_groups(*runs))
            return vp_fail_memory(error);
        const vp_profile *run = *runs++;
        if (run->metric.is_bytes ? !run->heap_changes.count : !has_time(run, wall))
            return vp_fail(error, "%s has no samples to compare", *path);
    }
    return true;
}

static bool write_page(const vp_arguments *arguments, vp_profile *const *runs,
                       const vp_comparison *comparison, vp_compare_options options,
                       vp_error *error) {
    vp_buffer sentences[VP_DIFF_SENTENCES] = {{0}}, title = {0};
    const char *summary[VP_DIFF_SENTENCES];
    vp_diff_sentences(comparison, options, sentences);
    for (size_t i = 0; i < VP_DIFF_SENTENCES; i++)
        summary[i] = vp_buffer_text(&sentences[i]);
    vp_buffer_printf(&title, "%s → %s", vp_base_name(arguments->operands[0]),
                     vp_base_name(arguments->operands[arguments->operand_count - options.after]));
    vp_html_diff page = {
        .runs = (const vp_profile *const *)runs,
        .before = options.before,
        .after = options.after,
        .matching = &comparison->matching,
        .title = vp_buffer_text(&title),
        .summary = summary,
        .summary_count = VP_DIFF_SENTENCES,
        .wall = options.wall,
    };
    vp_output *output = vp_replacement_open(vp_option_value(arguments, "output"), error);
    bool ok =
        output && vp_replacement_close(output, vp_html_write_diff(&page, output, error), error);
    vp_buffer_free(&title);
    for (size_t i = 0; i < VP_DIFF_SENTENCES; i++)
        vp_buffer_free(&sentences[i]);
    return ok;
}

static int present(const vp_arguments *arguments, const vp_comparison *comparison,
                   vp_compare_options options, double rows, double limit) {
    vp_buffer text = {0};
    unsigned columns = vp_terminal_of(stdout).columns;
    if (vp_option_value(arguments, "json"))
        vp_add_diff_json(&text, comparison, options);
    else
        vp_add_diff_text(&text, comparison, options, (size_t)rows, columns ? columns : 100);
    int status = vp_print(&text);
    if (status || limit < 0 || 100 * comparison->slowdown <= limit)
        return status;
    vp_error error;
    vp_fail(&error, "%.1f%% %s, which is above the limit of %g%%", 100 * comparison->slowdown,
            comparison->metric.is_bytes ? "larger" : "slower", limit);
    vp_complain(&error);
    return EXIT_REGRESSION;
}

static bool count_sides(const vp_arguments *arguments, vp_compare_options *options) {
    size_t count = arguments->operand_count, dividers = 0;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(arguments->operands[i], "vs")) {
            dividers++;
            options->before = i;
            options->after = count - i - 1;
        }
    if (!dividers && count == 2)
        options->before = options->after = 1;
    return dividers < 2 && options->before && options->after;
}

static int run(const vp_arguments *arguments) {
    vp_compare_options options = {.wall = vp_option_value(arguments, "wall") != NULL,
                                  .shares_only = vp_option_value(arguments, "shares") != NULL};
    const char *page = vp_option_value(arguments, "output");
    double rows = 12, limit = -1;
    vp_error error;
    if (!count_sides(arguments, &options))
        return vp_complain_of_usage(arguments->command,
                                    "diff takes BEFORE AFTER, or BEFORE... vs AFTER...");
    if (page && !vp_ends_with(page, ".html"))
        return vp_complain_of_usage(arguments->command, "-o writes a page: name it *.html");
    if (!vp_option_number(arguments, "top", 1, 1e9, &rows, &error) ||
        !vp_option_number(arguments, "fail-above", 0, 1e9, &limit, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (page && !(vp_check_not_an_operand(arguments, page, &error) &&
                  vp_check_output(page, vp_format_named("html"), &error)))
        return vp_complain(&error);
    vp_profile **runs = (vp_profile **)calloc(arguments->operand_count, sizeof(vp_profile *));
    vp_comparison comparison = {0};
    bool ok = runs ? load_runs(arguments, options.wall, runs, &error) : vp_fail_memory(&error);
    if (ok && !vp_compare((const vp_profile *const *)runs, options, &comparison))
        ok = vp_fail_memory(&error);
    ok = ok && runs && (!page || write_page(arguments, runs, &comparison, options, &error));
    int status = ok ? present(arguments, &comparison, options, rows, limit) : vp_complain(&error);
    vp_comparison_free(&comparison);
    for (size_t i = 0; runs && i < arguments->operand_count; i++)
        vp_profile_free(runs[i]);
    free((void *)runs);
    return status;
}

static const vp_option options[] = {
    {"output", 'o', "FILE", "also write a differential flame graph, as *.html"},
    {"json", 0, NULL, "print every function as JSON"},
    {"top", 'n', "COUNT", "list this many slower functions, and as many faster (12)"},
    {"shares", 0, NULL, "compare shares alone, for recordings of different lengths"},
    {"fail-above", 0, "PERCENT",
     "exit with status 3 if the changes beyond noise make the whole this much slower"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof diff old.vmprof new.vmprof", "See what got slower or faster."},
    {"vmprof diff old.vmprof new.vmprof -o diff.html", "See it in a flame graph too."},
    {"vmprof diff --peak old.vmprof new.vmprof",
     "See what takes more memory, after record --heap."},
    {"vmprof diff --fail-above 5 main-*.vmprof vs branch-*.vmprof",
     "Fail a CI job, with several runs a side to measure the noise between runs."},
    {0},
};

const vp_command vp_diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER | BEFORE... vs AFTER...",
    .summary = "show what got slower or faster",
    .description = "Compares profiles function by function, even when lines or install paths "
                   "moved, and tells change from noise. Each file or directory is one run.",
    .options = {options, vp_view_options, vp_filter_options},
    .examples = examples,
    .run = run,
};
