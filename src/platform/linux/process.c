#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/linux/proc.h"
#include "platform/posix/children.h"
#include "platform/posix/program.h"
#include "platform/system.h"

uint64_t vp_resident_bytes(void) {
    char text[128];
    vp_proc_read(AT_FDCWD, "/proc/thread-self/statm", text, sizeof text);
    return vp_proc_parse_resident_bytes(text);
}

void vp_process_arguments(vp_buffer *arguments) {
    char text[2048];
    vp_buffer_add(arguments, text,
                  vp_proc_read(AT_FDCWD, "/proc/self/cmdline", text, sizeof text) + 1);
}

bool vp_process_is_stopped(pid_t pid) {
    char path[32], text[128];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    vp_proc_read(AT_FDCWD, path, text, sizeof text);
    return *vp_proc_stat_field(text, VP_STAT_STATE) == 'T';
}

const char *vp_trusted_environment(const char *name) {
    return secure_getenv(name);
}

bool vp_executable_path(char path[PATH_MAX]) {
    return realpath("/proc/self/exe", path) || realpath(vp_started_path(), path);
}

const char *vp_started_path(void) {
    return (const char *)getauxval(AT_EXECFN);
}
