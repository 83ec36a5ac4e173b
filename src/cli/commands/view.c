#include "cli/commands/view.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/inputs.h"
#include "platform/browser.h"

static int announce(const char *path, bool open) {
    vp_clear_progress();
    if (open && !vp_open_in_browser(path))
        (void)fputs("vmprof: found no browser; open this page in one:\n", stderr);
    vp_buffer text = {0};
    vp_add_printable(&text, path);
    vp_buffer_add_byte(&text, '\n');
    return vp_print(&text);
}

int vp_view_profile(const vp_profile *profile, const vp_write_options *options, const char *path,
                    bool open) {
    vp_error error;
    char *temporary = path ? NULL : vp_create_temporary_page(&error);
    const char *page = path ? path : temporary;
    int status = 0;
    if (!page || !vp_save(profile, page, vp_format_named("html"), options, &error)) {
        status = vp_complain(&error);
        if (temporary)
            (void)remove(temporary);
    } else if (strcmp(page, "-") != 0) {
        status = announce(page, open);
    }
    free(temporary);
    return status;
}

static int run(const vp_arguments *arguments) {
    const char *path = vp_option_value(arguments, "output");
    const vp_format *format = path ? vp_format_for_path(path) : NULL;
    if (format && format != vp_format_named("html"))
        return vp_complain_of_usage(arguments->command,
                                    "view writes a page, so it will not write to '%s'", path);
    vp_write_options options = vp_write_options_of(arguments);
    vp_error error;
    if (!vp_check_not_an_operand(arguments, path, &error))
        return vp_complain(&error);
    vp_profile *profile =
        vp_load_inputs(arguments, arguments->operands, arguments->operand_count, &error);
    if (!profile)
        return vp_complain(&error);
    bool open = !vp_option_value(arguments, "no-open");
    int status = vp_view_profile(profile, &options, path, open);
    vp_profile_free(profile);
    return status;
}

static const vp_option options[] = {
    {"output", 'o', "FILE", "keep the page here, not among the temporary files"},
    {"no-source", 0, NULL, "leave source text out of the page"},
    {"no-library-source", 0, NULL, "keep only the source of your own code, for a smaller page"},
    {"no-open", 0, NULL, "only print the page's path"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof view", "Explore " VP_DEFAULT_PROFILE " in the browser."},
    {"vmprof view --wall --thread worker app.vmprof", "See where some threads waited."},
    {"vmprof view --no-source --no-open app.vmprof -o app.html",
     "Make a page to attach to a bug report."},
    {0},
};

const vp_command vp_view_command = {
    .name = "view",
    .operands = "[FILE...]",
    .summary = "explore a profile in the browser",
    .description = "Makes one self-contained page with the findings, a flame graph, a table of "
                   "functions, source and a timeline, prints its path, and opens it with the "
                   "program that BROWSER names or else the desktop's browser. The page makes no "
                   "request. It holds the text of the source files that the samples name.",
    .options = {options, vp_view_options, vp_filter_options},
    .examples = examples,
    .run = run,
};
