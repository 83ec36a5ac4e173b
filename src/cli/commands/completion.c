/* Completion scripts for shells, made from the commands' own descriptions. */
#include "cli/command.h"

#include <string.h>

#include "formats/formats.h"

static const vp_option *option_at(const vp_command *command, size_t index) {
    for (size_t list = 0; list <= VP_OPTION_LISTS; list++) {
        const vp_option *option = list < VP_OPTION_LISTS ? command->options[list] : vp_help_options;
        for (; option && option->name; option++)
            if (!index--)
                return option;
    }
    return NULL;
}

static bool takes_path(const vp_option *option) {
    return strstr(option->value, "FILE") || strstr(option->value, "DIR");
}

/* The words that an option's value may be, where they are known. */
static void add_choices(vp_buffer *script, const vp_command *command, const vp_option *option) {
    if (!strcmp(command->name, "convert") && !strcmp(option->name, "format"))
        for (const vp_format *format = vp_formats; format->name; format++)
            vp_buffer_printf(script, "%s ", format->name);
}

/* Adds text for use within single quotes, with a backslash before each `special` character. */
static void add_quoted(vp_buffer *script, const char *text, const char *special) {
    for (; *text; text++)
        if (*text == '\'')
            vp_buffer_add_text(script, "'\\''");
        else
            vp_buffer_printf(script, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void add_bash_command(vp_buffer *script, const vp_command *command) {
    const vp_option *option;
    vp_buffer_printf(script, "    %s)\n        case $previous in\n", command->name);
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        if (!option->value || takes_path(option))
            continue;
        vp_buffer_printf(script, "        --%s", option->name);
        if (option->letter)
            vp_buffer_printf(script, "|-%c", option->letter);
        vp_buffer_add_text(script, ") words='");
        add_choices(script, command, option);
        vp_buffer_add_text(script, "' ;;\n");
    }
    vp_buffer_add_text(script, "        *) [[ $current == -* ]] || return 0; words='");
    for (size_t i = 0; (option = option_at(command, i)); i++)
        vp_buffer_printf(script, "--%s ", option->name);
    vp_buffer_add_text(script, "' ;;\n        esac ;;\n");
}

static void add_bash(vp_buffer *script) {
    vp_buffer_add_text(script, "_vmprof() {\n"
                               "    local current=$2 previous=$3 words= i\n"
                               "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
                               "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
                               "        ((i + 1 == COMP_CWORD)) &&\n"
                               "            mapfile -t COMPREPLY < <(compgen -c -- \"$current\")\n"
                               "        return 0\n"
                               "    done\n"
                               "    case $( ((COMP_CWORD > 1)) && echo \"${COMP_WORDS[1]}\") in\n");
    for (const vp_command *const *command = vp_commands; *command; command++)
        add_bash_command(script, *command);
    vp_buffer_add_text(script, "    *) words='");
    for (const vp_command *const *command = vp_commands; *command; command++)
        vp_buffer_printf(script, "%s ", (*command)->name);
    vp_buffer_add_text(script,
                       "--help --version' ;;\n    esac\n"
                       "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                       "}\ncomplete -o default -F _vmprof vmprof\n");
}

static void add_zsh_option(vp_buffer *script, const vp_command *command, const vp_option *option) {
    const char *long_joint = option->value ? "=" : "", *short_joint = option->value ? "+" : "";
    if (option->letter)
        vp_buffer_printf(script, " \\\n        '*'{-%c%s,--%s%s}'[", option->letter, short_joint,
                         option->name, long_joint);
    else
        vp_buffer_printf(script, " \\\n        '*--%s%s[", option->name, long_joint);
    add_quoted(script, option->help, "[]:\\");
    vp_buffer_add_byte(script, ']');
    if (option->value && takes_path(option)) {
        vp_buffer_add_text(script, ":file:_files");
    } else if (option->value) {
        vp_buffer_add_text(script, ":value:(");
        add_choices(script, command, option);
        vp_buffer_add_byte(script, ')');
    }
    vp_buffer_add_byte(script, '\'');
}

static void add_zsh(vp_buffer *script) {
    vp_buffer_add_text(script, "#compdef vmprof\n_vmprof() {\n    local -a subcommands=(\n");
    for (const vp_command *const *command = vp_commands; *command; command++) {
        vp_buffer_printf(script, "        '%s:", (*command)->name);
        add_quoted(script, (*command)->summary, "");
        vp_buffer_add_text(script, "'\n");
    }
    vp_buffer_add_text(script,
                       "    )\n"
                       "    (( CURRENT > 2 )) || { _describe command subcommands; return }\n"
                       "    local dashes=${words[(i)--]}\n"
                       "    if (( dashes < CURRENT )); then\n"
                       "        shift $dashes words; (( CURRENT -= dashes )); _normal; return\n"
                       "    fi\n"
                       "    shift words; (( CURRENT-- ))\n    case $words[1] in\n");
    for (const vp_command *const *command = vp_commands; *command; command++) {
        const vp_option *option;
        vp_buffer_printf(script, "    %s) _arguments '*:file:_files'", (*command)->name);
        for (size_t i = 0; (option = option_at(*command, i)); i++)
            add_zsh_option(script, *command, option);
        vp_buffer_add_text(script, " ;;\n");
    }
    vp_buffer_add_text(script,
                       "    esac\n}\nif [[ $funcstack[1] == _vmprof ]]; then _vmprof \"$@\"; "
                       "else compdef _vmprof vmprof; fi\n");
}

static void add_fish_option(vp_buffer *script, const vp_command *command, const vp_option *option) {
    vp_buffer_printf(script, "complete -c vmprof -n '__fish_seen_subcommand_from %s' -l %s",
                     command->name, option->name);
    if (option->letter)
        vp_buffer_printf(script, " -s %c", option->letter);
    if (option->value) {
        vp_buffer_printf(script, " %s -a '", takes_path(option) ? "-r" : "-x");
        add_choices(script, command, option);
        vp_buffer_add_byte(script, '\'');
    }
    vp_buffer_add_text(script, " -d '");
    add_quoted(script, option->help, "\\");
    vp_buffer_add_text(script, "'\n");
}

static void add_fish(vp_buffer *script) {
    for (const vp_command *const *command = vp_commands; *command; command++) {
        vp_buffer_printf(script, "complete -c vmprof -f -n __fish_use_subcommand -a %s -d '",
                         (*command)->name);
        add_quoted(script, (*command)->summary, "\\");
        vp_buffer_add_text(script, "'\n");
        const vp_option *option;
        for (size_t i = 0; (option = option_at(*command, i)); i++)
            add_fish_option(script, *command, option);
    }
}

static int run(const vp_arguments *arguments) {
    static const struct {
        const char *name;
        void (*add)(vp_buffer *);
    } shells[] = {{"bash", add_bash}, {"zsh", add_zsh}, {"fish", add_fish}};
    for (size_t i = 0; arguments->operand_count == 1 && i < VP_COUNT(shells); i++)
        if (!strcmp(arguments->operands[0], shells[i].name)) {
            vp_buffer script = {0};
            shells[i].add(&script);
            return vp_print(&script);
        }
    return vp_complain_of_usage(arguments->command, "name a shell: bash, zsh or fish");
}

static const vp_example examples[] = {
    {"eval \"$(vmprof completion bash)\"", "Complete in this bash; likewise in zsh."},
    {"vmprof completion fish | source", "Complete in this fish."},
    {0},
};

const vp_command vp_completion_command = {
    .name = "completion",
    .operands = "bash|zsh|fish",
    .summary = "print a shell's completion script",
    .description = "Prints a script that has the shell complete commands and options.",
    .examples = examples,
    .run = run,
};
