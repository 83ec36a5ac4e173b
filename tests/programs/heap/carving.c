/* A VM that carves its objects out of one chunk, and reports them. It keeps 32 MiB in `keep`. */
#include <stdlib.h>

#include "vmprof.h"

enum { SIZE = 64, COUNT = (32 << 20) / SIZE };

static void run(const char *name, char *chunk, bool keeps) {
    vmprof_code code;
    vmprof_entry entry;
    vmprof_register_code(&(vmprof_code_info){.name = name, .file = "script"}, &code);
    vmprof_enter(&entry, code);
    for (size_t i = 0; i < COUNT; i++)
        vmprof_allocated(chunk + i * SIZE, SIZE);
    for (size_t i = 0; !keeps && i < COUNT; i++)
        vmprof_freed(chunk + i * SIZE);
    vmprof_leave(&entry);
}

int main(void) {
    if (vmprof_enable("out.vmprof", VMPROF_DEFAULT_PERIOD, VMPROF_HEAP))
        return 1;
    char *chunk = malloc(2 * (size_t)COUNT * SIZE);
    run("keep", chunk, true);
    run("drop", chunk + (size_t)COUNT * SIZE, false);
    vmprof_result result = vmprof_disable();
    free(chunk);
    return result;
}
