#include "collector/command_name.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "profile/records.h"

static bool runs_scripts(const char *program) {
    static const char *const INTERPRETERS[] = {"python", "pypy", "lua", "bash", "dash", "sh"};
    for (size_t i = 0; i < VP_COUNT(INTERPRETERS); i++) {
        size_t length = strlen(INTERPRETERS[i]);
        if (!strncmp(program, INTERPRETERS[i], length) && program[length] <= '9')
            return true;
    }
    return false;
}

/* A server may have put a title there, such as "nginx: master process nginx -c /etc/n.conf". It
 * ends at its first option, or at a path that it does not begin with. */
static size_t length_of_program(const char *first) {
    bool is_path = strcspn(first, "/\\") < strcspn(first, " ");
    const char *space = first;
    while ((space = strchr(space, ' '))) {
        const char *word = ++space;
        if ((*word == '-' && word[1] != ' ') ||
            (!is_path && strcspn(word, "/") < strcspn(word, " ")))
            return (size_t)(word - 1 - first);
    }
    return strlen(first);
}

void vp_add_command_name(vp_buffer *name, const char *arguments, size_t size) {
    if (!size)
        return;
    char first[VP_MAX_NAME];
    snprintf(first, sizeof first, "%.*s", (int)length_of_program(arguments), arguments);
    const char *end = arguments + size, *program = vp_base_name(first);
    vp_buffer_add_text(name, program);
    if (!runs_scripts(program))
        return;
    char option = 0; /* the last letter of the word before, if that was an option */
    for (const char *word = arguments + strlen(arguments) + 1; word < end && *word;
         word += strlen(word) + 1) {
        if (option == 'c' || option == 'e') {
            vp_buffer_printf(name, " -%c", option); /* the code itself follows */
            return;
        }
        if (*word != '-' && option != 'X' && option != 'W') {
            vp_buffer_printf(name, option == 'm' ? " -m %s" : " %s", vp_base_name(word));
            return;
        }
        /* Past anything but plain flags, it is unclear which word is the script. */
        if (*word == '-' && (!word[1] || strlen(word) > 4 || word[1] == '-'))
            return;
        option = *word == '-' ? word[strlen(word) - 1] : 0;
    }
}
