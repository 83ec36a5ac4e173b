/* Stands in for OProfile's libopagent: prints each call, and fails the one that $FAIL names. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct debug_line_info {
    unsigned long vma;
    unsigned int lineno;
    const char *filename;
};

static int handle;

static int answer(const void *agent, const char *call) {
    const char *failing = getenv("FAIL");
    if (agent == &handle && (!failing || strcmp(failing, call) != 0))
        return 0;
    errno = agent == &handle ? EWOULDBLOCK : EINVAL;
    return -1;
}

void *op_open_agent(void) {
    puts("op open");
    return answer(&handle, "open") ? NULL : &handle;
}

int op_close_agent(void *agent) {
    puts("op close");
    return answer(agent, "close");
}

int op_write_native_code(void *agent, const char *name, uint64_t vma, const void *code,
                         unsigned int size) {
    printf("op code %s +%u %.*s\n", name, (unsigned)(vma % 4096), (int)size, (const char *)code);
    return answer(agent, "code");
}

int op_write_debug_line_info(void *agent, const void *code, size_t count,
                             const struct debug_line_info *lines) {
    printf("op lines");
    for (size_t i = 0; i < count; i++)
        printf(" %lu=%s:%u", lines[i].vma - (uintptr_t)code, lines[i].filename, lines[i].lineno);
    puts("");
    return answer(agent, "lines");
}

int op_unload_native_code(void *agent, uint64_t vma) {
    printf("op unload +%u\n", (unsigned)(vma % 4096));
    return answer(agent, "unload");
}
