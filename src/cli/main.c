#include "cli/inputs.h"

#include <string.h>

#include "collector/service.h"
#include "platform/terminal.h"

extern const vp_command vp_record_command;
extern const vp_command vp_view_command;
extern const vp_command vp_report_command;
extern const vp_command vp_convert_command;
extern const vp_command vp_diff_command;
extern const vp_command vp_top_command;
extern const vp_command vp_attach_command;
extern const vp_command vp_dump_command;
extern const vp_command vp_attachable_command;
extern const vp_command vp_push_command;
extern const vp_command vp_man_command;
extern const vp_command vp_completion_command;

/* In the order that the help lists them. */
const vp_command *const vp_commands[] = {
    &vp_record_command,
    &vp_report_command,
    &vp_view_command,
    &vp_convert_command,
    &vp_diff_command,
    &vp_top_command,
    &vp_attach_command,
    &vp_dump_command,
    &vp_attachable_command,
    &vp_push_command,
    &vp_man_command,
    &vp_completion_command,
    NULL,
};

static int print_help(const vp_command *command) {
    unsigned columns = vp_terminal_of(stdout).columns;
    vp_buffer text = {0};
    vp_add_help(&text, command, columns ? VP_MIN(columns, 100) : 80);
    return vp_print(&text);
}

static int run(const vp_command *command, char **words) {
    vp_arguments arguments;
    vp_error error;
    int status;
    if (!vp_parse_arguments(command, words, &arguments, &error) ||
        !vp_check_one_view(&arguments, &error))
        status = vp_complain_of_usage(command, "%s", error.message);
    else if (vp_option_value(&arguments, "help"))
        status = print_help(command);
    else
        status = command->run(&arguments);
    vp_clear_progress();
    vp_array_free(&arguments.options);
    return status;
}

int main(int count, char **words) {
    bool wants_help = count < 2 || !strcmp(words[1], "help") || !strcmp(words[1], "--help") ||
                      !strcmp(words[1], "-h");
    if (wants_help && count < 3)
        return print_help(NULL);
    if (vp_serve_program(words[1]))
        return 0;
    if (!strcmp(words[1], "--version") || !strcmp(words[1], "-V")) {
        vp_buffer text = {0};
        vp_buffer_add_text(&text, "vmprof " VP_VERSION "\n");
        return vp_print(&text);
    }
    const char *name = words[wants_help ? 2 : 1];
    for (const vp_command *const *command = vp_commands; *command; command++)
        if (!strcmp(name, (*command)->name))
            return wants_help ? print_help(*command) : run(*command, words + 2);
    return vp_complain_of_usage(NULL, "unknown command '%s'", name);
}
