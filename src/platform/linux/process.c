#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/system.h"

size_t vp_read_proc(const char *path, char *text, size_t capacity) {
    ssize_t size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        size = read(fd, text, capacity - 1);
        close(fd);
    }
    size = VP_MAX(size, 0);
    text[size] = 0;
    return (size_t)size;
}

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

const char *vp_trusted_environment(const char *name) {
    return secure_getenv(name);
}
