#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "toy.h"

/* Optional: leaves out the C functions that only stand for the toy's own frames. */
static const char *native_name(const void *address, const char *symbol) {
    static const char *const plumbing[] = {"interpret", "execute",       "call",
                                           "try_call",  "switch_stacks", "coroutine_main"};
    (void)address;
    for (size_t i = 0; symbol && i < sizeof plumbing / sizeof *plumbing; i++)
        if (!strncmp(symbol, plumbing[i], strlen(plumbing[i])))
            return NULL;
    return symbol;
}

static const vmprof_vm toy = {.size = sizeof toy,
                              .name = "toy",
                              .description = "toy 1.0",
                              .native_name = native_name,
                              .own_address = (const void *)native_name};

int main(int argc, char **argv) {
    static const char usage[] = "usage: toy [-j] [-m] [-d] [-o PROFILE] PROGRAM\n"
                                "  -j  use the JIT\n"
                                "  -m  write a map file for perf\n"
                                "  -d  write a jitdump for perf\n"
                                "  -o  record a profile";
    const char *profile = NULL;
    bool use_jit = false;
    for (int option; (option = getopt(argc, argv, "jmdo:")) != -1;) {
        if (option == 'j')
            use_jit = true;
        else if (option == 'm' || option == 'd')
            check(vmprof_agent_open(option == 'm' ? VMPROF_PERF_MAP : VMPROF_JITDUMP));
        else if (option == 'o')
            profile = optarg;
        else
            fail(usage);
    }
    if (optind != argc - 1)
        fail(usage);

    check(vmprof_register_vm(&toy));
    function *first = load_program(argv[optind]);
    if (profile)
        check(vmprof_enable(profile, VMPROF_DEFAULT_PERIOD, 0));
    printf("%016" PRIx64 "\n", run(first, use_jit));
    if (profile)
        check(vmprof_disable());
    return 0;
}
