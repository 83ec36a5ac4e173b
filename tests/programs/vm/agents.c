/* Drives the agent numbered by its first argument through the steps that the others name. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include <vmprof.h>

static _Alignas(4096) const char memory[] = "firstblksecondbk";

static vmprof_code code_named(const char *name, const char *file) {
    vmprof_code code = 0;
    vmprof_register_code(&(vmprof_code_info){"toy", name, file, 1}, &code);
    return code;
}

/* Writes to the agent's file as another JIT would, or leaves it as an earlier process did. */
static int write_as_another(vmprof_agent agent, int long_ago) {
    char path[64];
    snprintf(path, sizeof path, agent == VMPROF_PERF_MAP ? "/tmp/perf-%d.map" : "jit-%d.dump",
             getpid());
    FILE *file = fopen(path, agent == VMPROF_PERF_MAP ? "a" : "w");
    if (!file || fputs("1000 8 another\n", file) < 0 || fclose(file))
        abort();
    return long_ago ? utime(path, &(struct utimbuf){0}) : 0;
}

static int take(vmprof_agent agent, const char *step) {
    vmprof_code outer = code_named("a:b\nc", "x.toy"), inner = code_named("g", "y.toy");
    const vmprof_jit_span spans[] = {{1, 7, outer, 2}, {3, 5, inner, 9}};
    if (!strcmp(step, "available"))
        return vmprof_agent_available(agent);
    if (!strcmp(step, "open"))
        return vmprof_agent_open(agent);
    if (!strcmp(step, "close"))
        return vmprof_agent_close(agent);
    if (!strcmp(step, "first"))
        return vmprof_jit_add(&(vmprof_jit_code){memory, 8, outer, spans, 2});
    if (!strcmp(step, "second"))
        return vmprof_jit_add(&(vmprof_jit_code){memory + 8, 8, code_named("stub", NULL)});
    if (!strcmp(step, "remove"))
        return vmprof_jit_remove(memory);
    if (!strcmp(step, "another") || !strcmp(step, "earlier"))
        return write_as_another(agent, !strcmp(step, "earlier"));
    if (!strcmp(step, "pid"))
        return getpid();
    if (!strcmp(step, "daemon")) {
        for (int fd = 3; fd < 64; fd++)
            close(fd);
        return open("own.txt", O_WRONLY | O_CREAT, 0600);
    }
    fflush(stdout);
    if (fork() && wait(NULL)) /* the child takes the remaining steps */
        _exit(0);
    return 0;
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        int result = take((vmprof_agent)strtol(argv[1], NULL, 10), argv[i]), cause = errno;
        printf("%s %d", argv[i], result);
        if (result == VMPROF_SYSTEM)
            printf(" errno %d", cause);
        printf("%s%s\n", result < 0 ? " " : "", result < 0 ? vmprof_error() : "");
    }
    return 0;
}
