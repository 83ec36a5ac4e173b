/* The man page, made from the commands' own descriptions. */
#include "cli/command.h"

static void add_roff(vp_buffer *page, const char *text) {
    vp_buffer_add_text(page, "\\&"); /* a leading dot or quote would be a request */
    for (; *text; text++)
        if (*text == '\\')
            vp_buffer_add_text(page, "\\e");
        else if (*text == '-')
            vp_buffer_add_text(page, "\\-");
        else if (*text == '\'')
            vp_buffer_add_text(page, "\\(aq");
        else
            vp_buffer_add_byte(page, (uint8_t)*text);
}

static void add_line(vp_buffer *page, const char *before, const char *text, const char *after) {
    vp_buffer_add_text(page, before);
    add_roff(page, text);
    vp_buffer_add_text(page, after);
}

static void add_option(vp_buffer *page, const vp_option *option) {
    vp_buffer_add_text(page, ".TP\n");
    if (option->letter)
        vp_buffer_printf(page, "\\fB\\-%c\\fR, ", option->letter);
    add_line(page, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        add_line(page, " \\fI", option->value, "\\fR");
    add_line(page, "\n", option->help, "\n");
}

static void add_command(vp_buffer *page, const vp_command *command) {
    add_line(page, ".SS vmprof ", command->name, " [OPTION...] ");
    add_line(page, "", command->operands ? command->operands : "", "\n");
    add_line(page, "", command->description ? command->description : command->summary, "\n");
    for (size_t list = 0; list < VP_OPTION_LISTS; list++)
        for (const vp_option *option = command->options[list]; option && option->name; option++)
            add_option(page, option);
    for (const vp_example *example = command->examples; example && example->command; example++) {
        add_line(page, ".PP\n", example->purpose, "\n");
        add_line(page, ".RS\n.B ", example->command, "\n.RE\n");
    }
}

static int run(const vp_arguments *arguments) {
    if (arguments->operand_count)
        return vp_complain_of_usage(arguments->command, "man takes no operand");
    vp_buffer page = {0};
    vp_buffer_add_text(&page, ".TH VMPROF 1 \"\" \"vmprof " VP_VERSION "\" \"User Commands\"\n"
                              ".nh\n.ad l\n.SH NAME\n"
                              "vmprof \\- a sampling profiler for Python and other language VMs\n"
                              ".SH SYNOPSIS\n\\fBvmprof\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n"
                              ".SH DESCRIPTION\n");
    for (const vp_command *const *command = vp_commands; *command; command++) {
        add_line(&page, ".TP 12\n.B ", (*command)->name, "\n");
        add_line(&page, "", (*command)->summary, "\n");
    }
    vp_buffer_add_text(&page, ".PP\nEvery command takes \\fB\\-\\-help\\fR.\n.SH COMMANDS\n");
    for (const vp_command *const *command = vp_commands; *command; command++)
        add_command(&page, *command);
    vp_buffer_add_text(&page, ".SH EXIT STATUS\n0 on success, 1 on failure, and 2 for a mistake on "
                              "the command line, unless a command says otherwise.\n");
    return vp_print(&page);
}

static const vp_example examples[] = {
    {"vmprof man | man -l -", "Read the manual without installing it."},
    {0},
};

const vp_command vp_man_command = {
    .name = "man",
    .summary = "print the manual page",
    .description = "Prints the manual of every command, in the format that man reads.",
    .examples = examples,
    .run = run,
};
