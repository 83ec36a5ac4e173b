#include "cli/inputs.h"

#include "formats/formats.h"

static int complain_of_format(const vp_command *command, const char *name) {
    vp_buffer names = {0};
    for (const vp_format *format = vp_formats; format->name; format++)
        vp_buffer_printf(&names, "%s%s", names.size ? ", " : "", format->name);
    int status = vp_complain_of_usage(command, "unknown format '%s': there are %s", name,
                                      vp_buffer_text(&names));
    vp_buffer_free(&names);
    return status;
}

/* Keeps only the samples of suspended tasks, and relabels them so that they count as wall time. */
static void keep_awaiting(vp_profile *profile) {
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        vp_sample sample = profile->samples.items[i];
        if (sample.state == VP_STATE_AWAITING) {
            sample.state = VP_STATE_BLOCKED;
            profile->samples.items[kept++] = sample;
        }
    }
    profile->samples.count = kept;
}

/* Whether the output holds all that the inputs do, so that it may replace one of them. */
static bool keeps_everything(const vp_arguments *arguments, const char *path,
                             const vp_format *format) {
    for (const vp_option *filter = vp_filter_options; filter->name; filter++)
        if (vp_option_value(arguments, filter->name))
            return false;
    format = format ? format : vp_format_for_path(path);
    return (!format || format == vp_formats) && !vp_option_value(arguments, "awaiting");
}

static int run(const vp_arguments *arguments) {
    const char *path = vp_option_value(arguments, "output");
    const char *format_name = vp_option_value(arguments, "format");
    const vp_format *format = format_name ? vp_format_named(format_name) : NULL;
    if (!path)
        return vp_complain_of_usage(arguments->command, "convert needs an output: -o FILE");
    if (format_name && !format)
        return complain_of_format(arguments->command, format_name);
    vp_write_options options = vp_write_options_of(arguments);
    vp_error error;
    if (!keeps_everything(arguments, path, format) &&
        !vp_check_not_an_operand(arguments, path, &error))
        return vp_complain(&error);
    vp_profile *profile =
        vp_load_inputs(arguments, arguments->operands, arguments->operand_count, &error);
    if (profile && vp_option_value(arguments, "awaiting")) {
        keep_awaiting(profile);
        options.wall = true;
    }
    bool ok = profile && vp_save(profile, path, format, &options, &error);
    vp_profile_free(profile);
    return ok ? 0 : vp_complain(&error);
}

static const vp_option options[] = {
    {"output", 'o', "FILE", "where to write; '-' is the standard output"},
    {"format", 'f', "NAME", "write this format, whatever the output's ending"},
    {"awaiting", 0, NULL, "write the time of suspended tasks, in place of that of threads"},
    {"no-source", 0, NULL, "leave source text out of an HTML page"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof convert app.vmprof -o app.folded", "Write folded stacks for a flame graph tool."},
    {"vmprof convert profiles/ -o day.vmprof", "Merge every profile in a directory."},
    {"vmprof convert --wall --group-by thread app.vmprof -f folded -o -",
     "Print wall time, with each stack under its thread."},
    {0},
};

const vp_command vp_convert_command = {
    .name = "convert",
    .operands = "FILE... -o OUTPUT",
    .summary = "merge, filter and convert profiles",
    .description = "Merges profiles, and directories of them, into one file. The output's ending "
                   "picks its format: .vmprof (ours, as is any other name), .prof (classic), "
                   ".folded, .html, .pb.gz (pprof), .speedscope.json, .firefox.json or .callgrind.",
    .options = {options, vp_view_options, vp_filter_options},
    .examples = examples,
    .run = run,
};
