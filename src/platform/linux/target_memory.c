/* Another process's memory and modules. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/linux/proc.h"
#include "platform/linux/target_state.h"
#include "symbols/elf/image.h"

bool vp_target_open_memory(vp_target *target, vp_error *error) {
    vp_linux_target *self = (vp_linux_target *)target;
    if (self->memory < 0)
        self->memory = openat(self->folder, "mem", O_RDWR | O_CLOEXEC);
    if (self->memory >= 0)
        return true;
    char scope[8];
    bool is_yama =
        vp_read_proc("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope) && scope[0] != '0';
    return vp_fail(error,
                   "the system lets no debugger into it%s: run this with sudo, or in a "
                   "container add the capability SYS_PTRACE",
                   is_yama ? " (kernel.yama.ptrace_scope)" : "");
}

bool vp_target_read(vp_target *target, uint64_t address, void *into, size_t size) {
    return pread(((vp_linux_target *)target)->memory, into, size, (off_t)address) == (ssize_t)size;
}

bool vp_target_write(vp_target *target, uint64_t address, const void *bytes, size_t size) {
    return pwrite(((vp_linux_target *)target)->memory, bytes, size, (off_t)address) ==
           (ssize_t)size;
}

/* From where the file's first byte is mapped; 0 if it has no such section. */
static uint64_t section_offset(const vp_image *image, const char *name) {
    Elf64_Ehdr file;
    Elf64_Phdr first = {0};
    Elf64_Shdr names, section;
    if (!vp_image_read(image, 0, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        !vp_image_read(image, file.e_shoff + file.e_shstrndx * sizeof names, &names, sizeof names))
        return 0;
    for (size_t i = 0; i < file.e_phnum && first.p_type != PT_LOAD; i++)
        vp_image_read(image, file.e_phoff + i * sizeof first, &first, sizeof first);
    for (size_t i = 0; i < file.e_shnum; i++) {
        char found[32];
        if (vp_image_read(image, file.e_shoff + i * sizeof section, &section, sizeof section) &&
            vp_image_text(image, &(vp_section){names.sh_offset, names.sh_size}, section.sh_name,
                          found, sizeof found) &&
            !strcmp(found + 1, name))
            return section.sh_addr - (first.p_vaddr - first.p_offset);
    }
    return 0;
}

static uint64_t section_offset_in(vp_target *target, const char *path, const char *name) {
    /* An upgrade may have removed the executable, which /proc can still open. */
    char executable[PATH_MAX] = "", link[32];
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/exe", target->pid);
    bool is_executable =
        readlinkat(((vp_linux_target *)target)->folder, "exe", executable, PATH_MAX - 1) > 0 &&
        !strcmp(path, executable);
    const char *ours = is_executable ? link : vp_target_locate(target, path);
    vp_image image;
    if (!ours || !vp_image_open(&image, ours))
        return 0;
    uint64_t offset = section_offset(&image, name);
    vp_image_close(&image);
    return offset;
}

uint64_t vp_target_find_section(vp_target *target, const char *name) {
    int fd = openat(((vp_linux_target *)target)->folder, "maps", O_RDONLY | O_CLOEXEC);
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    if (!maps)
        return 0;
    uint64_t address = 0;
    char *line = NULL;
    /* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
    for (size_t room = 0; !address && getline(&line, &room, maps) > 0;) {
        char *end = strchr(line, '\n');
        if (end)
            *end = 0;
        const char *path = strchr(line, '/');
        uint64_t offset =
            path && strstr(line, "p 00000000 ") ? section_offset_in(target, path, name) : 0;
        address = offset ? strtoull(line, NULL, 16) + offset : 0;
    }
    free(line);
    fclose(maps);
    return address;
}

void vp_target_hold(const vp_target_thread *thread, void (*work)(void *), void *context) {
    pid_t id = (pid_t)thread->id;
    int status = 0;
    if (ptrace(PTRACE_SEIZE, id, NULL, NULL))
        return;
    ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
    while (waitpid(id, &status, __WALL) < 0 && errno == EINTR) {
    }
    if (!WIFSTOPPED(status))
        return;
    work(context);
    /* It may have stopped for a signal first, which it must still get. */
    intptr_t signal = status >> 16 ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, id, NULL, (void *)signal);
}
