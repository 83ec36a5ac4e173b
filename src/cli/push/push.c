#include "cli/push/pyroscope.h"

#include "base/progress.h"
#include "cli/segments.h"

/* From a directory, this takes only the files marked as unsent. The server would count the rest
 * twice. */
static bool list_inputs(const vp_arguments *arguments, vp_paths *files, vp_error *error) {
    for (char *const *operand = arguments->operands; *operand; operand++) {
        size_t kept = files->count;
        if (!vp_is_directory(*operand)) {
            vp_buffer copy = {0};
            vp_buffer_printf(&copy, "%s", *operand);
            if (!copy.failed && vp_array_push(files, (char *)copy.bytes))
                continue;
            vp_buffer_free(&copy);
            return vp_fail_memory(error);
        }
        if (!vp_list_files(*operand, files, error))
            return false;
        for (size_t i = kept; i < files->count; i++)
            if (vp_segment_of(files->items[i]).unsent)
                files->items[kept++] = files->items[i];
            else
                free(files->items[i]);
        files->count = kept;
    }
    return true;
}

static int push_files(vp_push_target *target, const vp_paths *files) {
    size_t sent = 0;
    vp_push_result result = VP_PUSH_SENT;
    for (size_t i = 0; i < files->count && result != VP_PUSH_LATER; i++) {
        vp_error error;
        result = vp_push_file(target, NULL, files->items[i], &error);
        if (result == VP_PUSH_SENT)
            sent++;
        else
            vp_complain(&error);
        vp_progress_part("Pushing", i + 1, files->count);
    }
    vp_buffer text = {0};
    if (files->count)
        vp_buffer_printf(&text, "Pushed %zu of %zu.\n", sent, files->count);
    else
        vp_buffer_add_text(&text,
                           "No file there is marked as unsent. Name files to push others.\n");
    return vp_print(&text) || sent < files->count ? VP_EXIT_FAILURE : 0;
}

static int run(const vp_arguments *arguments) {
    const char *address = vp_option_value(arguments, "server");
    if (!address || !arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "push needs --server URL and a file");
    vp_push_target target;
    vp_paths files = {0};
    vp_error error;
    vp_show_progress();
    bool ok = vp_push_target_open(arguments, address, &target, &error) &&
              list_inputs(arguments, &files, &error);
    int status = ok ? push_files(&target, &files) : vp_complain(&error);
    vp_paths_free(&files);
    vp_push_target_free(&target);
    return status;
}

static const vp_option options[] = {
    {"server", 0, "URL", "the address of the Pyroscope server"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof push --server http://localhost:4040 --service shop app.vmprof", "Send one profile."},
    {"vmprof push --server https://pyroscope.example --service shop --credentials key profiles/",
     "Send what 'vmprof record --push' could not."},
    {0},
};

const vp_command vp_push_command = {
    .name = "push",
    .operands = "--server URL --service NAME FILE...",
    .summary = "send profiles to Grafana Pyroscope",
    .description =
        "Sends CPU and wall time, as pprof, to Pyroscope's ingest API. Of a directory it "
        "sends the files that are marked as unsent, and takes the mark off their names. "
        "No file is deleted. It needs libcurl.",
    .options = {options, vp_push_options},
    .examples = examples,
    .run = run,
};
