/* What commands print: results, complaints and the progress bar. */
#include "cli/command.h"

#include <stdarg.h>
#include <time.h>

#include "base/progress.h"
#include "base/text.h"
#include "platform/terminal.h"

static struct {
    double next_drawing;
    unsigned columns;
    bool visible;
} bar;

static double seconds_now(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void draw_bar(const char *job, double share_done) {
    double now = seconds_now();
    if (now < bar.next_drawing)
        return;
    bar.next_drawing = now + 0.1;
    bar.visible = true;
    int cells = (int)VP_MIN(bar.columns / 3, 30), filled = (int)(share_done * cells);
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", job, cells, filled,
            "##############################", share_done * 100);
}

void vp_show_progress(void) {
    vp_terminal terminal = vp_terminal_of(stderr);
    bar.next_drawing = seconds_now() + 1;
    bar.columns = terminal.columns ? terminal.columns : 80;
    vp_progress_listener = terminal.present ? draw_bar : NULL;
}

void vp_clear_progress(void) {
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
}

int vp_complain(const vp_error *error) {
    vp_buffer line = {0};
    vp_add_printable(&line, error->message);
    vp_clear_progress();
    fprintf(stderr, "vmprof: %s\n", line.failed ? "out of memory" : vp_buffer_text(&line));
    vp_buffer_free(&line);
    return VP_EXIT_FAILURE;
}

void vp_remark(const char *format, ...) {
    vp_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof line.message, format, arguments);
    va_end(arguments);
    vp_complain(&line);
}

int vp_complain_of_usage(const vp_command *command, const char *format, ...) {
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    vp_error error;
    vp_fail(&error, "%s (see 'vmprof %s%s--help')", cause, command ? command->name : "",
            command ? " " : "");
    vp_complain(&error);
    return VP_EXIT_USAGE;
}

int vp_print(vp_buffer *text) {
    vp_error error;
    vp_clear_progress();
    bool ok = !(text->failed || vp_shortages()) || vp_fail_memory(&error);
    if (ok && text->size && (!fwrite(text->bytes, text->size, 1, stdout) || fflush(stdout) != 0))
        ok = vp_fail_system(&error, "cannot write the standard output");
    vp_buffer_free(text);
    return ok ? 0 : vp_complain(&error);
}
