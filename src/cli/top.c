#include "cli/inputs.h"

#include <string.h>

#include "base/text.h"
#include "cli/follower.h"
#include "cli/top_page.h"
#include "platform/screen.h"
#include "platform/terminal.h"
#include "profile/filter.h"
#include "symbols/refine.h"

typedef struct {
    const vp_arguments *arguments;
    vp_follower follower;
    vp_top_page page;
    bool on_screen, paused;
} viewer;

/* Each line wipes the rest of the one before it: clearing the screen first would flicker. */
static void add_screenful(vp_buffer *out, const char *text, const viewer *self) {
    vp_buffer_add_text(out, "\033[H");
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        vp_buffer_printf(out, "\033[2K%.*s\r\n", (int)(end - text), text);
    vp_buffer_printf(out, "\033[J\033[%zuH", self->page.rows + 1);
    vp_add_fitted(out,
                  self->paused ? "Paused: space goes on"
                               : "q quit   w CPU or wall   t own or total   space pause",
                  self->page.columns, false);
}

static bool draw(viewer *self, vp_error *error) {
    const vp_follower *follower = &self->follower;
    vp_profile *shown = vp_profile_filter(follower->profile, NULL, 0, error);
    shown = shown ? vp_profile_refine(shown, error) : NULL;
    if (!shown || !vp_apply_filter_options(self->arguments, &shown, error)) {
        vp_profile_free(shown);
        return false;
    }
    vp_terminal terminal = vp_terminal_of(stdout);
    self->page.columns = terminal.columns ? terminal.columns : 100;
    self->page.rows = VP_MAX(terminal.rows ? terminal.rows : 24, 2) - 1;
    self->page.seconds = (double)(follower->end_ns - follower->start_ns) / 1e9;
    self->page.ended = follower->ended;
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
    self->page.wall ^= key == 'w';
    self->page.by_total ^= key == 't';
    self->paused ^= key == ' ';
    return key != 'q' && key != VP_KEYS_ENDED;
}

static bool watch(viewer *self, vp_error *error) {
    bool once = vp_option_value(self->arguments, "once");
    bool ok = vp_follower_update(&self->follower, error);
    self->on_screen = ok && !once && vp_screen_open();
    while (ok && (ok = draw(self, error)) && !once && (self->on_screen || !self->follower.ended) &&
           take_key(self, vp_screen_key(self->on_screen ? 500 : 1000)))
        ok = self->paused || vp_follower_update(&self->follower, error);
    vp_screen_close();
    return ok;
}

static int run(const vp_arguments *arguments) {
    double window = 5;
    vp_error error;
    if (!vp_option_number(arguments, "window", 0.1, 86400, &window, &error))
        return vp_complain_of_usage(arguments->command, "%s", error.message);
    if (arguments->operand_count > 1)
        return vp_complain_of_usage(arguments->command, "top follows one file");
    const char *path = arguments->operand_count ? *arguments->operands : VP_DEFAULT_PROFILE;
    viewer self = {arguments,
                   {path, (uint64_t)(window * 1e9)},
                   {path, .wall = vp_option_value(arguments, "wall") != NULL}};
    bool ok = watch(&self, &error);
    vp_follower_free(&self.follower);
    return ok ? 0 : vp_complain(&error);
}

static const vp_option options[] = {
    {"window", 0, "SECONDS", "how far back to look (5)"},
    {"once", 0, NULL, "print one page and leave"},
    {0},
};

static const vp_example examples[] = {
    {"vmprof top app.vmprof", "Watch a recording that another terminal is making."},
    {0},
};

const vp_command vp_top_command = {
    .name = "top",
    .operands = "[FILE]",
    .summary = "watch hot functions and thread states live",
    .description = "Shows the last seconds of a recording as it grows, also through rotations. "
                   "Without a terminal it prints a page a second until the recording ends.",
    .options = {options, vp_view_options, vp_filter_options},
    .examples = examples,
    .run = run,
};
