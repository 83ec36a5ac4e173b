#include "cli/inputs.h"

#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "cli/attachment.h"
#include "cli/destination.h"
#include "cli/run.h"
#include "cli/top/follower.h"
#include "cli/top/top_page.h"
#include "platform/launch.h"
#include "platform/screen.h"
#include "platform/terminal.h"
#include "profile/filter.h"
#include "profile/heap.h"
#include "profile/stalls.h"
#include "symbols/refine.h"

/* Figures that change faster cannot be read. The first page waits only for the first write. */
enum { REDRAW_MILLISECONDS = 500, FIRST_PAGE_MILLISECONDS = 250 };

typedef struct {
    const vp_arguments *arguments;
    vp_follower follower;
    vp_top_page page;
    bool on_screen, paused, command_ended;
    bool has_heap, shows_heap;
    vp_heap_view heap_view;
    vp_attachment attachment;
} viewer;

/* Each line wipes the rest of the one before it: clearing the screen first would flicker. */
static void add_screenful(vp_buffer *out, const char *text, const viewer *self) {
    vp_buffer_add_text(out, "\033[H");
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        vp_buffer_printf(out, "\033[2K%.*s\r\n", (int)(end - text), text);
    vp_buffer_printf(out, "\033[J\033[%zuH", self->page.rows + 1);
    vp_add_fitted(out,
                  self->paused ? "Paused: space goes on"
                  : self->has_heap
                      ? "q quit   w CPU or wall   m heap   t own or total   space pause"
                      : "q quit   w CPU or wall   t own or total   space pause",
                  self->page.columns, false);
}

/* While any process runs, what is live is what those hold. */
static void leave_out_ended(vp_profile *profile) {
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        vp_sample sample = profile->samples.items[i];
        vp_ending ending =
            profile->statuses.items[profile->threads.items[sample.thread].process].ending;
        if (ending == VP_ENDING_NONE || ending == VP_ENDING_STOPPED)
            profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
}

static bool choose_view(viewer *self, vp_profile *shown, vp_error *error) {
    const vp_profile *all = self->follower.profile;
    self->has_heap = vp_has_heap(all);
    if (!self->shows_heap)
        return true;
    /* A process's status says whether its heap is sampled, and the first may be still to come. */
    if ((self->page.ended || all->statuses.items[all->statuses.count - 1].time_ns) &&
        !vp_check_has_view(self->arguments, all, self->page.title, error))
        return false;
    if (!vp_switch_to_heap(shown, self->heap_view))
        return vp_fail_memory(error);
    if (self->heap_view == VP_VIEW_LIVE && !self->page.ended)
        leave_out_ended(shown);
    return true;
}

static bool draw(viewer *self, vp_error *error) {
    const vp_follower *follower = &self->follower;
    vp_profile *shown = vp_profile_filter(follower->profile, NULL, 0, error);
    shown = shown ? vp_measure_stalls(shown, error) : NULL;
    shown = shown ? vp_profile_refine(shown, error) : NULL;
    self->page.ended = follower->ended || self->command_ended;
    if (!shown || !vp_apply_filter_options(self->arguments, &shown, error) ||
        !choose_view(self, shown, error)) {
        vp_profile_free(shown);
        return false;
    }
    vp_terminal terminal = vp_terminal_of(stdout);
    self->page.columns = terminal.columns ? terminal.columns : 100;
    self->page.rows = VP_MAX(terminal.rows ? terminal.rows : 24, 2) - 1;
    self->page.seconds = (double)(follower->end_ns - follower->start_ns) / 1e9;
    vp_buffer text = {0}, out = {0};
    vp_add_top_page(&text, shown, &self->page);
    if (self->on_screen)
        add_screenful(&out, vp_buffer_text(&text), self);
    else
        vp_buffer_printf(&out, "%s\n", vp_buffer_text(&text));
    bool ok = (!text.failed && !out.failed) || vp_fail_memory(error);
    if (ok && (!fwrite(out.bytes, out.size, 1, stdout) || fflush(stdout) != 0))
        ok = vp_fail_system(error, "cannot write the standard output");
    vp_buffer_free(&text);
    vp_buffer_free(&out);
    vp_profile_free(shown);
    return ok;
}

/* False when the user wants to leave. */
static bool take_key(viewer *self, int key) {
    if (key == 'm' && self->has_heap) {
        self->heap_view = self->shows_heap ? (self->heap_view + 1) % VP_HEAP_VIEWS : VP_VIEW_LIVE;
        self->shows_heap = true;
    }
    self->page.wall ^= key == 'w' && !self->shows_heap;
    self->shows_heap &= key != 'w';
    self->page.by_total ^= key == 't';
    self->paused ^= key == ' ';
    return key != 'q' && key != VP_KEYS_ENDED && !atomic_load(&vp_interrupted);
}

static bool refresh(viewer *self, vp_error *error) {
    /* After a rotation the name leads to a new file. While it leads nowhere, the old one serves. */
    const char *path = vp_attachment_locate_recording(&self->attachment);
    if (path)
        self->follower.path = path;
    return (self->paused || vp_follower_update(&self->follower, error)) && draw(self, error);
}

static bool watch_file(viewer *self, vp_error *error) {
    bool once = vp_option_value(self->arguments, "once");
    bool ok = vp_follower_update(&self->follower, error);
    self->on_screen = ok && !once && vp_screen_open();
    ok = ok && draw(self, error);
    while (ok && !once && (self->on_screen || !self->follower.ended) &&
           take_key(self, vp_screen_key(self->on_screen ? REDRAW_MILLISECONDS : 1000)))
        ok = refresh(self, error);
    vp_screen_close();
    return ok;
}

/* A process that is being recorded already, and is closed to debuggers, is watched through that
 * file. */
static bool watch_process(viewer *self, vp_error *error) {
    vp_attachment *attachment = &self->attachment;
    vp_shared_file file;
    vp_catch_interrupts();
    if (!vp_shared_file_create(&file, NULL, error))
        return false;
    attachment->output = file.fd;
    bool has_begun = vp_attachment_begin(attachment, error);
    self->follower.path = has_begun ? file.path : vp_attachment_locate_recording(attachment);
    if (has_begun)
        vp_screen_key(vp_option_value(self->arguments, "once") ? 1000 : FIRST_PAGE_MILLISECONDS);
    bool ok =
        self->follower.path && watch_file(self, error) && vp_attachment_end(attachment, error);
    self->follower.path = NULL;
    vp_shared_file_discard(&file);
    return ok;
}

static bool watch(viewer *self, const char *name, vp_error *error) {
    uint32_t pid;
    if (!vp_parse_pid(name, &pid))
        return watch_file(self, error);
    self->attachment.kind = VP_SERVE_ATTACH;
    bool ok = vp_attachment_read_options(&self->attachment, self->arguments, error) &&
              vp_attachment_add(&self->attachment, pid, error) && watch_process(self, error);
    vp_attachment_free(&self->attachment);
    return ok;
}

/* Returns once the command has ended. It outlives a failure of ours. */
static bool watch_command(viewer *self, vp_run *run, vp_error *error) {
    bool pages = !vp_option_value(self->arguments, "once"), ok = true, stay = true, ended = false;
    self->on_screen = pages && vp_screen_open();
    while (pages && ok && stay) {
        ended = vp_run_wait(run, self->on_screen ? 0 : VP_SECOND);
        if (ended)
            break;
        ok = refresh(self, error);
        stay = take_key(self, vp_screen_key(self->on_screen ? REDRAW_MILLISECONDS : 0));
    }
    vp_screen_close();
    self->on_screen = false;
    if (!stay)
        vp_launch_terminate();
    while (!ended)
        ended = vp_run_wait(run, VP_SECOND);
    self->command_ended = true;
    if (!stay && run->exit.ending == VP_ENDING_KILLED && run->exit.code == SIGTERM)
        run->exit = (vp_exit){.ending = VP_ENDING_EXITED};
    return ok;
}

static void print_held_output(FILE *held) {
    if (!held)
        return;
    char piece[BUFSIZ];
    for (size_t size = fseek(held, 0, SEEK_SET) ? 0 : sizeof piece; size == sizeof piece;)
        size = fwrite(piece, 1, fread(piece, 1, sizeof piece, held), stdout);
    fclose(held);
}

static int launch(viewer *self) {
    static vp_run run;
    const vp_arguments *arguments = self->arguments;
    const char *output = vp_option_value(arguments, "output");
    vp_error error;
    if (!vp_read_sampling_options(arguments, &run.settings, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (output && (!vp_ends_with(output, ".vmprof") || !vp_can_be_shared(output)))
        return vp_complain_of_usage(arguments->command, "-o keeps a recording: name it *.vmprof");
    bool takes_screen = vp_terminal_of(stdout).present && !vp_option_value(arguments, "once");
    if (output && !vp_check_recording_output(arguments, output, &error))
        return vp_complain(&error);
    vp_launch_note_descriptors();
    run.kept[run.kept_count++] = fileno(stdout);
    if (takes_screen) {
        run.kept[run.kept_count++] = fileno(stdin);
        run.kept[run.kept_count++] = fileno(stderr);
    }
    FILE *held = takes_screen ? tmpfile() : NULL;
    if (held)
        vp_screen_divert(held);
    int status = vp_run_start(&run, arguments->operands, output);
    if (held)
        vp_screen_divert(NULL);
    self->follower.path = run.file.path;
    self->follower.own = &run.file;
    bool ok = !status && watch_command(self, &run, &error);
    print_held_output(held);
    if (status)
        return status;
    bool kept = vp_run_settle(&run, run.file.earlier.size ? output : NULL);
    ok = !kept || (ok && vp_follower_update(&self->follower, &error));
    if (kept && !output)
        vp_shared_file_discard(&run.file);
    vp_launch_end();
    if (!ok || (kept && !draw(self, &error)))
        vp_complain(&error);
    return vp_end_like(&run.exit);
}

static int run(const vp_arguments *arguments) {
    double window = 5;
    vp_error error;
    bool launches = arguments->dashes_first && arguments->operand_count;
    if (!vp_option_number(arguments, "window", 0.1, 86400, &window, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (!launches && (arguments->operand_count > 1 || vp_option_value(arguments, "output")))
        return vp_complain_of_usage(arguments->command,
                                    "top takes one file or process id, or -- and a command");
    const char *name = arguments->operand_count ? *arguments->operands : VP_DEFAULT_PROFILE;
    viewer self = {arguments,
                   {name, (uint64_t)(window * 1e9)},
                   {name, .wall = vp_option_value(arguments, "wall") != NULL}};
    self.heap_view = VP_VIEW_LIVE;
    bool records_heap = vp_option_value(arguments, "heap");
    self.shows_heap = vp_wants_heap_view(arguments, &self.heap_view);
    if (self.shows_heap && launches && !records_heap)
        return vp_complain_of_usage(arguments->command, "--%s needs heap samples: add --heap",
                                    vp_heap_view_name(self.heap_view));
    self.shows_heap |= records_heap && !self.page.wall;
    int status = launches ? launch(&self) : watch(&self, name, &error) ? 0 : vp_complain(&error);
    vp_follower_free(&self.follower);
    return status;
}

static const vp_option options[] = {
    {"window", 0, "SECONDS", "how far back to look (5)"},
    {"once", 0, NULL, "print one page: now, or when the command has ended"},
    {"output", 'o', "FILE", "keep the recording of the command"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof top -- python app.py", "Run a program and watch it; its output follows at the end."},
    {"vmprof top --heap -- python app.py", "Watch which functions hold its memory."},
    {"vmprof top 4321", "Watch a running process, as `vmprof attach` records it."},
    {"vmprof top app.vmprof", "Watch a recording that another terminal is making."},
    {0},
};

const vp_command vp_top_command = {
    .name = "top",
    .operands = "[FILE | PID | -- COMMAND...]",
    .summary = "watch hot functions and thread states live",
    .description = "Shows the last seconds of a command, of a running process, or of a recording "
                   "as it grows and rotates. "
                   "Without a terminal it prints a page a second until the recording ends.",
    .options = {options, vp_sampling_options, vp_attachment_options, vp_view_options,
                vp_filter_options},
    .examples = examples,
    .run = run,
};
