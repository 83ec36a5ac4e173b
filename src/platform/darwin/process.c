#include <crt_externs.h>
#include <fcntl.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "platform/posix/children.h"
#include "platform/posix/descriptors.h"
#include "platform/posix/program.h"
#include "platform/system.h"

uint64_t vp_resident_bytes(void) {
    mach_task_basic_info_data_t info;
    mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
    return task_info(mach_task_self(), MACH_TASK_BASIC_INFO, (task_info_t)&info, &count)
               ? 0
               : info.resident_size;
}

void vp_process_arguments(vp_buffer *arguments) {
    for (char **word = *_NSGetArgv(); *word; word++)
        vp_buffer_add(arguments, *word, strlen(*word) + 1);
}

bool vp_process_is_stopped(pid_t pid) {
    struct kinfo_proc process;
    size_t size = sizeof process;
    int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    return !sysctl(query, 4, &process, &size, NULL, 0) && size && process.kp_proc.p_stat == SSTOP;
}

const char *vp_trusted_environment(const char *name) {
    return issetugid() ? NULL : getenv(name);
}

const char *vp_started_path(void) {
    static char path[PATH_MAX];
    _NSGetExecutablePath(path, &(uint32_t){sizeof path});
    return path;
}

bool vp_executable_path(char path[PATH_MAX]) {
    return realpath(vp_started_path(), path);
}

void vp_descriptor_path(int fd, char *path, size_t capacity) {
    char found[PATH_MAX];
    if (!fcntl(fd, F_GETPATH, found))
        snprintf(path, capacity, "%s", found);
}
