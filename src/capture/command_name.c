#include "capture/command_name.h"

#include <string.h>

#include "base/text.h"

static bool runs_scripts(const char *program) {
    static const char *const INTERPRETERS[] = {"python", "pypy", "lua", "bash", "dash", "sh"};
    for (size_t i = 0; i < VP_COUNT(INTERPRETERS); i++) {
        size_t length = strlen(INTERPRETERS[i]);
        if (!strncmp(program, INTERPRETERS[i], length) && program[length] <= '9')
            return true;
    }
    return false;
}

void vp_add_command_name(vp_buffer *name, const char *arguments, size_t size) {
    if (!size)
        return;
    const char *end = arguments + size, *program = vp_base_name(arguments);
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
