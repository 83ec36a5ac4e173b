#include "cli/command.h"

#include "base/text.h"

/* Explanations start in these columns, which leave room for nearly every name. */
enum { COMMAND_COLUMN = 14, OPTION_COLUMN = 28 };

/* Pads the term that began at `start`, and adds its explanation beside it. */
static void explain(vp_buffer *text, size_t start, const char *help, size_t column, size_t width) {
    size_t used = text->size - start;
    if (width < 2 * column + 4)
        column = 8;
    if (used + 2 > column) {
        vp_buffer_add_byte(text, '\n');
        used = 0;
    }
    vp_buffer_printf(text, "%*s", (int)(column - used), "");
    vp_add_wrapped(text, help, column, width);
}

static void add_options(vp_buffer *text, const vp_option *option, size_t width) {
    for (; option && option->name; option++) {
        size_t start = text->size;
        if (option->letter)
            vp_buffer_printf(text, "  -%c, --%s", option->letter, option->name);
        else
            vp_buffer_printf(text, "      --%s", option->name);
        if (option->value)
            vp_buffer_printf(text, " %s", option->value);
        explain(text, start, option->help, OPTION_COLUMN, width);
    }
}

static void add_overview(vp_buffer *text, size_t width) {
    vp_buffer_add_text(text, "Usage: vmprof COMMAND [OPTION...]\n\n");
    vp_add_wrapped(text, "A sampling profiler for Python and other language VMs.", 0, width);
    vp_buffer_add_text(text, "\nCommands:\n");
    for (const vp_command *const *command = vp_commands; *command; command++) {
        size_t start = text->size;
        vp_buffer_printf(text, "  %s", (*command)->name);
        explain(text, start, (*command)->summary, COMMAND_COLUMN, width);
    }
    vp_buffer_add_text(text, "\nTo begin:\n  vmprof record -- python app.py\n  vmprof report\n\n");
    vp_add_wrapped(text,
                   "'vmprof COMMAND --help' has options and examples; "
                   "'vmprof --version' names the release.",
                   0, width);
}

void vp_add_help(vp_buffer *text, const vp_command *command, size_t width) {
    if (!command) {
        add_overview(text, width);
        return;
    }
    vp_buffer_printf(text, "Usage: vmprof %s [OPTION...] %s\n\n", command->name,
                     command->operands ? command->operands : "");
    vp_add_wrapped(text, command->description ? command->description : command->summary, 0, width);
    vp_buffer_add_text(text, "\nOptions:\n");
    for (size_t list = 0; list < VP_OPTION_LISTS; list++)
        add_options(text, command->options[list], width);
    add_options(text, vp_help_options, width);
    if (command->examples)
        vp_buffer_add_text(text, "\nExamples:\n");
    for (const vp_example *example = command->examples; example && example->command; example++) {
        vp_buffer_printf(text, "  %s\n      ", example->command);
        vp_add_wrapped(text, example->purpose, 6, width);
    }
}
