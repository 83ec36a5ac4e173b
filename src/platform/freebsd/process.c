#include <sys/types.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/sysctl.h>
#include <sys/user.h>
#include <unistd.h>

#include "platform/posix/children.h"
#include "platform/posix/descriptors.h"
#include "platform/posix/program.h"
#include "platform/system.h"

/* Gives the size of the answer, or 0. */
static size_t ask_about_process(int subject, void *answer, size_t size) {
    int query[] = {CTL_KERN, KERN_PROC, subject, getpid()};
    return sysctl(query, 4, answer, &size, NULL, 0) ? 0 : size;
}

uint64_t vp_resident_bytes(void) {
    struct kinfo_proc process;
    return ask_about_process(KERN_PROC_PID, &process, sizeof process)
               ? (uint64_t)process.ki_rssize * (uint64_t)getpagesize()
               : 0;
}

void vp_process_arguments(vp_buffer *arguments) {
    size_t size = ask_about_process(KERN_PROC_ARGS, NULL, 0);
    void *room = vp_buffer_room(arguments, size);
    arguments->size += room ? ask_about_process(KERN_PROC_ARGS, room, size) : 0;
    vp_buffer_add_byte(arguments, 0);
}

bool vp_process_is_stopped(pid_t pid) {
    struct kinfo_proc process;
    size_t size = sizeof process;
    int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    return !sysctl(query, 4, &process, &size, NULL, 0) && size && process.ki_stat == SSTOP;
}

const char *vp_trusted_environment(const char *name) {
    return issetugid() ? NULL : getenv(name);
}

bool vp_executable_path(char path[PATH_MAX]) {
    return ask_about_process(KERN_PROC_PATHNAME, path, PATH_MAX);
}

const char *vp_started_path(void) {
    static char path[PATH_MAX];
    elf_aux_info(AT_EXECPATH, path, sizeof path);
    return path;
}

void vp_descriptor_path(int fd, char *path, size_t capacity) {
    struct kinfo_file file = {.kf_structsize = sizeof file};
    if (!fcntl(fd, F_KINFO, &file))
        snprintf(path, capacity, "%s", file.kf_path);
}
