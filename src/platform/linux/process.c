#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/linux/proc.h"
#include "platform/posix/children.h"
#include "platform/posix/program.h"
#include "platform/system.h"

uint64_t vp_resident_bytes(void) {
    char text[128];
    vp_read_proc("/proc/thread-self/statm", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

void vp_process_arguments(vp_buffer *arguments) {
    char text[2048];
    vp_buffer_add(arguments, text, vp_read_proc("/proc/self/cmdline", text, sizeof text) + 1);
}

bool vp_process_is_stopped(pid_t pid) {
    char path[32], text[128]; /* "PID (NAME) STATE ..." */
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    vp_read_proc(path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && vp_starts_with(name_end, ") T");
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
