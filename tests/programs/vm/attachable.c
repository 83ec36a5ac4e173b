/* A VM that waits for input. With the argument "call", it lets `vmprof attach` in by itself. */
#include <stdio.h>
#include <string.h>
#include <vmprof.h>

int main(int count, char **words) {
    vmprof_code code;
    if ((count > 1 && !strcmp(words[1], "call") && vmprof_allow_attach()) ||
        vmprof_register_code(&(vmprof_code_info){"toy", "prompt", "repl.toy", 1}, &code))
        return 1;
    vmprof_entry entry;
    vmprof_enter(&entry, code);
    vmprof_set_line(&entry, 7);
    puts("ready");
    fflush(stdout);
    getchar();
    vmprof_leave(&entry);
    return 0;
}
