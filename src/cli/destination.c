#include "cli/destination.h"

#include <string.h>

#include "cli/commands/report.h"
#include "cli/commands/view.h"
#include "platform/files.h"
#include "platform/terminal.h"

const vp_option vp_destination_options[] = {
    {"output", 'o', "FILE",
     "where to write; its ending picks the format (default: " VP_DEFAULT_PROFILE ")"},
    {"summary", 's', NULL, "print the report afterwards; without -o, keep no file"},
    {"view", 0, NULL, "open the viewer afterwards; without -o, keep no file"},
    {"no-source", 0, NULL, "leave source text out of an HTML page"},
    {"quiet", 'q', NULL, "do not say where the profile is"},
    {0},
};

bool vp_check_recording_output(const vp_arguments *arguments, const char *output, vp_error *error) {
    return vp_check_not_an_operand(arguments, output, error) &&
           vp_check_output(output, NULL, error);
}

bool vp_destination_plan(vp_destination *self, const vp_arguments *arguments, vp_error *error) {
    *self = (vp_destination){arguments};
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
    self->classic = wants_classic && self->format == classic;
    self->direct = vp_can_be_shared(self->output) && (self->format == vp_formats || self->classic);
    if (!vp_check_recording_output(arguments, self->output, error))
        return false;
    if (self->direct || vp_descriptor_named(self->output) >= 0)
        return true;
    if (vp_is_directory(self->output))
        return vp_fail(error, "cannot write %s, which is a directory", self->output);
    if (!vp_locate(&self->location, self->output, error))
        return false;
    /* Better to learn now than after the run. A pipe is left alone: its reader would see an end. */
    if (!vp_can_be_shared(self->output))
        return true;
    vp_output *trial = vp_replacement_open_at(&self->location, error);
    if (trial)
        vp_replacement_close(trial, false, error);
    return trial;
}

static bool convert(vp_destination *self, const vp_profile *profile,
                    const vp_write_options *options, vp_error *error) {
    vp_location *location = &self->location, planned = *location;
    vp_output *output = *location->name ? vp_replacement_open_at(location, error)
                                        : vp_replacement_open(self->output, error);
    if (!vp_save_to(profile, output, self->format, options, error))
        return false;
    self->displaced = strcmp(location->name, planned.name) != 0;
    if (self->displaced)
        vp_remark("something else has written %s meanwhile, so this profile is in %s%s",
                  self->output, location->folder.path, location->name);
    return true;
}

static int present(vp_destination *self, vp_shared_file *recording) {
    const char *path = recording->path;
    vp_error error;
    vp_show_progress();
    vp_profile *profile = vp_load_descriptor(vp_shared_file_read(recording), path, &error);
    vp_write_options options = vp_write_options_of(self->arguments);
    if (profile && profile->processes.count > 1)
        options.title = profile->processes.items[1].command;
    bool saved =
        profile && (self->direct || !self->output || convert(self, profile, &options, &error));
    int status = saved ? 0 : vp_complain(&error);
    if (profile && self->summary)
        status |= vp_print_summary(profile);
    if (profile && self->view)
        status |= vp_view_profile(profile, &options, NULL, true);
    vp_profile_free(profile);
    if (!self->direct && saved)
        vp_shared_file_discard(recording);
    else if (!self->direct && vp_shared_file_is_in_place(recording))
        vp_remark("the recording is in %s", path);
    return status;
}

int vp_destination_deliver(vp_destination *self, vp_shared_file *recording) {
    if (self->direct && !vp_shared_file_is_in_place(recording)) {
        vp_remark("%s was moved or removed during the run", self->output);
        return self->summary || self->view ? VP_EXIT_FAILURE : 0;
    }
    int status = self->direct && !self->summary && !self->view ? 0 : present(self, recording);
    if (!status && self->output && !self->displaced && !vp_option_value(self->arguments, "quiet") &&
        vp_terminal_of(stderr).present)
        vp_remark("wrote %s", recording->displaced ? recording->path : self->output);
    return status;
}
