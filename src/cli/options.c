#include "cli/command.h"

#include <string.h>

const vp_option vp_help_options[] = {{"help", 'h', NULL, "show this help"}, {0}};

/* Finds an option by the first `size` bytes of its name, or by its letter if `size` is 0. */
static const vp_option *find_option(const vp_command *command, const char *name, size_t size) {
    for (size_t list = 0; list <= VP_OPTION_LISTS; list++) {
        const vp_option *option = list < VP_OPTION_LISTS ? command->options[list] : vp_help_options;
        for (; option && option->name; option++)
            if (size ? strlen(option->name) == size && !memcmp(option->name, name, size)
                     : option->letter == *name)
                return option;
    }
    return NULL;
}

/* Takes the option at `*words`, and moves on to its value if that is the next word. */
static bool take_option(vp_arguments *arguments, char ***words, vp_error *error) {
    const char *word = **words;
    bool is_long = word[1] == '-';
    int size = is_long ? (int)strcspn(word, "=") : 2;
    const vp_option *option =
        find_option(arguments->command, word + 1 + is_long, is_long ? (size_t)size - 2 : 0);
    const char *value = word[size] ? word + size + is_long : NULL;
    if (!option || (!is_long && value && !option->value))
        return vp_fail(error, "unknown option %.*s", is_long ? size : (int)strlen(word), word);
    if (value && !option->value)
        return vp_fail(error, "%.*s takes no value", size, word);
    if (!value && option->value)
        value = *++*words;
    if (!value && option->value)
        return vp_fail(error, "%s needs a value: %s", word, option->value);
    return vp_array_push(&arguments->options, (vp_given_option){option, value ? value : ""}) ||
           vp_fail_memory(error);
}

bool vp_parse_arguments(const vp_command *command, char **words, vp_arguments *arguments,
                        vp_error *error) {
    *arguments = (vp_arguments){.command = command, .operands = words};
    for (bool options_ended = false; *words; words++) {
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            arguments->operands[arguments->operand_count++] = *words;
            options_ended |= command->operands_end_options;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
            arguments->dashes_first = !arguments->operand_count;
        } else if (!take_option(arguments, &words, error)) {
            return false;
        }
    }
    arguments->operands[arguments->operand_count] = NULL;
    return true;
}

const char *vp_option_value(const vp_arguments *arguments, const char *name) {
    for (size_t i = arguments->options.count; i--;)
        if (strcmp(arguments->options.items[i].option->name, name) == 0)
            return arguments->options.items[i].value;
    return NULL;
}

bool vp_option_number(const vp_arguments *arguments, const char *name, double lowest,
                      double highest, double *number, vp_error *error) {
    const char *text = vp_option_value(arguments, name);
    if (!text)
        return true;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= lowest && value <= highest))
        return vp_fail(error, "--%s takes a number from %g to %g, not '%s'", name, lowest, highest,
                       text);
    *number = value;
    return true;
}
