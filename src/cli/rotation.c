#include "cli/rotation.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "cli/destination.h"
#include "cli/push/sender.h"
#include "cli/segments.h"
#include "formats/formats.h"
#include "platform/launch.h"
#include "platform/system.h"

/* This is a tenth of the shortest interval, so a rotation is never late by much. */
#define TICK_NS (100 * VP_MILLISECOND)
/* Processes flush five times a second, so a segment that has not grown for this long is whole. */
#define SETTLING_NS (700 * VP_MILLISECOND)

const vp_option vp_rotation_options[] = {
    {"rotate", 0, "SECONDS", "begin a new file this often (default: 60, or 10 with --push)"},
    {"max-disk", 0, "SIZE",
     "rotate, and delete the oldest files to stay under a size such as 500M"},
    {"push", 0, "URL", "rotate, and send each file to this Pyroscope server"},
    {0},
};

typedef struct {
    vp_run *run;
    const char *output;        /* as it was given */
    vp_location location;      /* of the current file */
    uint64_t interval_ns, cap; /* a cap of 0 is none */
    bool pushing, told_of_failure, told_of_loss;
    vp_sender sender;

    uint64_t began_ns, began_unix_ns; /* of the file at `output` */
    vp_segment newest;
    /* The newest segment, while it may still grow; otherwise `grew_ns` is 0. */
    vp_buffer name;
    uint64_t size, grew_ns;
} rotation;

bool vp_wants_rotation(const vp_arguments *arguments) {
    for (size_t i = 0; i < arguments->options.count; i++)
        for (size_t list = 0; list < 2; list++)
            for (const vp_option *option = list ? vp_push_options : vp_rotation_options;
                 option->name; option++)
                if (option == arguments->options.items[i].option)
                    return true;
    return false;
}

static bool read_size(const char *text, uint64_t *size, vp_error *error) {
    static const char units[] = "KMGT";
    char *end;
    double number = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit)
        number = ldexp(number, 10 * (int)(unit - units + 1));
    end += unit != NULL;
    if ((*end && strcmp(end, "B") != 0 && strcmp(end, "iB") != 0) ||
        !(number >= 1 << 16 && number < 1e18))
        return vp_fail(error, "--max-disk takes a size of 64K or more, such as 500M, not '%s'",
                       text);
    *size = (uint64_t)number;
    return true;
}

static bool read_options(rotation *self, const vp_arguments *arguments, vp_error *error) {
    const char *cap = vp_option_value(arguments, "max-disk");
    const char *output = vp_option_value(arguments, "output");
    self->output = output ? output : VP_DEFAULT_PROFILE;
    self->pushing = vp_option_value(arguments, "push");
    for (const vp_option *option = vp_push_options; option->name && !self->pushing; option++)
        if (vp_option_value(arguments, option->name))
            return vp_fail(error, "--%s needs --push URL", option->name);
    const vp_format *format = vp_format_for_path(self->output);
    if ((format && format != vp_formats) || !vp_can_be_shared(self->output) ||
        vp_option_value(arguments, "classic"))
        return vp_fail(error, "only a .vmprof file can be rotated; convert its pieces later");
    if (vp_option_value(arguments, "summary") || vp_option_value(arguments, "view"))
        return vp_fail(error, "a rotated recording is shown by 'vmprof report' or 'vmprof view'");
    double seconds = self->pushing ? 10 : 60;
    bool ok = vp_option_number(arguments, "rotate", 1, 1e8, &seconds, error) &&
              (!cap || read_size(cap, &self->cap, error));
    self->interval_ns = (uint64_t)(seconds * 1e9);
    return ok;
}

/* Each name sorts after the one before, even if the system's clock is set back. */
static const char *name_next_segment(rotation *self) {
    vp_segment segment = vp_segment_at(self->location.name, self->began_unix_ns);
    segment.stamp = VP_MAX(segment.stamp, self->newest.stamp + 1);
    segment.unsent = self->pushing;
    self->newest = segment;
    return vp_segment_path(self->location.name, segment, &self->name);
}

static uint64_t size_of(const rotation *self, const char *name) {
    return vp_folder_stat(&self->location.folder, name).size;
}

/* Segments get three quarters of the cap. The file being written is rotated at an eighth, and the
 * last eighth is for what the processes write before they notice. */
static void keep_under_cap(rotation *self) {
    vp_paths segments = {0};
    vp_error error;
    uint64_t used = 0, allowed = self->cap / 4 * 3;
    if (self->cap)
        vp_list_segments(&self->location, &segments, &error);
    for (size_t i = 0; i < segments.count; i++)
        used += size_of(self, segments.items[i]);
    for (int unsent = 0; unsent < 2; unsent++)
        for (size_t i = 0; i < segments.count && used > allowed; i++) {
            uint64_t size = size_of(self, segments.items[i]);
            if (vp_segment_of(segments.items[i]).unsent != unsent ||
                !vp_folder_remove(&self->location.folder, segments.items[i]))
                continue;
            used -= VP_MIN(size, used);
            if (unsent && !self->told_of_loss)
                vp_remark("--max-disk is reached, so the oldest unsent files are being deleted");
            self->told_of_loss |= unsent;
        }
    vp_paths_free(&segments);
}

static void rotate(rotation *self, uint64_t now) {
    vp_error error;
    bool moved = vp_run_rotate(self->run, name_next_segment(self), &error);
    if (!moved && !self->told_of_failure)
        vp_complain(&error);
    self->told_of_failure = !moved;
    if (moved) {
        self->began_ns = self->grew_ns = now;
        self->began_unix_ns = vp_unix_ns();
    } else {
        self->began_ns = now - self->interval_ns + VP_SECOND;
    }
    keep_under_cap(self);
}

static void tick(rotation *self) {
    uint64_t now = vp_monotonic_ns(), size = vp_file_stat(self->run->file.fd).size;
    if (self->grew_ns && self->size != size_of(self, vp_buffer_text(&self->name))) {
        self->size = size_of(self, vp_buffer_text(&self->name));
        self->grew_ns = now;
    }
    if (self->grew_ns && now - self->grew_ns >= SETTLING_NS) {
        self->grew_ns = 0;
        keep_under_cap(self);
        vp_sender_offer(&self->sender, self->newest.stamp);
    }
    bool full = self->cap && size >= self->cap / 8 && !self->told_of_failure;
    if (!size || (!full && now - self->began_ns < self->interval_ns))
        return;
    /* The newest segment may still grow, but the one before it is complete by now. */
    if (self->grew_ns)
        vp_sender_offer(&self->sender, self->newest.stamp - 1);
    rotate(self, now);
}

/* What a run that was killed left at the output is its last segment. */
static void begin(rotation *self, vp_shared_file *file) {
    vp_paths segments = {0};
    vp_error error;
    self->location = file->location;
    self->sender.output = &self->location;
    self->began_ns = vp_monotonic_ns();
    self->began_unix_ns = vp_unix_ns();
    if (vp_list_segments(&self->location, &segments, &error) && segments.count)
        self->newest = vp_segment_of(segments.items[segments.count - 1]);
    vp_paths_free(&segments);
    if (!file->earlier.size)
        vp_shared_file_keep(file);
    else if (!vp_shared_file_rename_earlier(file, name_next_segment(self)))
        vp_remark("the earlier recording at %s cannot be renamed: %s", self->output,
                  strerror(errno));
    keep_under_cap(self);
    self->sender.passed = self->newest.stamp;
    if (self->pushing && !vp_sender_start(&self->sender, &error))
        vp_complain(&error);
}

static void end(rotation *self, uint64_t stamp_before) {
    vp_run *run = self->run;
    bool kept = vp_run_settle(run, NULL);
    if (kept && !vp_shared_file_rename(&run->file, name_next_segment(self)))
        vp_remark("%s was moved or removed during the run", self->output);
    else if (kept && run->outlived)
        vp_remark("processes of the run are still going, and rotation has ended: the rest of their "
                  "work goes to %s%s%s",
                  self->location.folder.path, vp_buffer_text(&self->name),
                  self->pushing ? ", and is not pushed" : "");
    vp_launch_end();
    vp_sender_offer(&self->sender, self->newest.stamp);
    vp_sender_finish(&self->sender);
    keep_under_cap(self);
    vp_paths segments = {0};
    vp_error error;
    size_t unsent = 0;
    vp_list_segments(&self->location, &segments, &error);
    for (size_t i = 0; i < segments.count; i++) {
        vp_segment segment = vp_segment_of(segments.items[i]);
        unsent += segment.unsent && segment.stamp > stamp_before;
    }
    vp_paths_free(&segments);
    if (unsent)
        vp_remark("unsent files stay on disk (%zu): 'vmprof push' sends them", unsent);
}

static int record(rotation *self, char *const *command) {
    vp_run *run = self->run;
    run->settings.flags |= VP_FOLLOW_ROTATION;
    int status = vp_run_start(run, command, self->output);
    if (status)
        return status;
    begin(self, &run->file);
    uint64_t stamp_before = self->newest.stamp;
    while (!vp_run_wait(run, TICK_NS))
        tick(self);
    end(self, stamp_before);
    return vp_end_like(&run->exit);
}

int vp_record_rotating(const vp_arguments *arguments, vp_run *run) {
    rotation self = {run};
    vp_error error;
    if (!read_options(&self, arguments, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (!vp_check_recording_output(arguments, self.output, &error))
        return vp_complain(&error);
    bool ready = !self.pushing || vp_push_target_open(arguments, vp_option_value(arguments, "push"),
                                                      &self.sender.target, &error);
    int status = ready ? record(&self, arguments->operands) : vp_complain(&error);
    vp_push_target_free(&self.sender.target);
    vp_buffer_free(&self.name);
    return status;
}
