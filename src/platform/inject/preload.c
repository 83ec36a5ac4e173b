/* Has the loader put the recorder into every dynamically linked program. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "conventions.h"
#include "platform/folder.h"
#include "platform/launch.h"
#include "platform/posix/descriptors.h"
#include "platform/posix/program.h"

static bool append_to_list(const char *name, const char *item, size_t length) {
    const char *list = getenv(name);
    vp_buffer longer = {0};
    vp_buffer_printf(&longer, "%s%s%.*s", list ? list : "", list && *list ? ":" : "", (int)length,
                     item);
    bool done = !longer.failed && !setenv(name, vp_buffer_text(&longer), 1);
    vp_buffer_free(&longer);
    return done;
}

bool vp_inject_recorder(const char *name, const char *value, vp_error *error) {
    char path[VP_MAX_NAME];
    if (!vp_find_installed(VP_PRELOAD_LIBRARY, path, error))
        return false;
    if (strchr(path, ':'))
        return vp_fail(error, "the loader cannot preload %s, which has a colon in its path", path);
    /* The loader splits its list of libraries at spaces, but not its list of folders. */
    const char *library = strchr(path, ' ') ? vp_base_name(path) : path;
    bool done =
        !setenv(name, value, 1) && append_to_list("LD_PRELOAD", library, strlen(library)) &&
        (library == path || append_to_list("LD_LIBRARY_PATH", path, (size_t)(library - path)));
    return done || vp_fail_memory(error);
}

/* Searches as execvp() does. */
static bool find_program(const char *program, char path[PATH_MAX]) {
    const char *folders = strchr(program, '/') ? "" : getenv("PATH");
    for (const char *next = folders ? folders : "/bin:/usr/bin"; next;) {
        const char *colon = strchr(next, ':');
        int length = (int)strcspn(next, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, next, length ? "/" : "", program);
        if (vp_path_stat(path).is_regular && !access(path, X_OK))
            return true;
        next = colon ? colon + 1 : NULL;
    }
    return false;
}

/* Replaces a script's path by that of its interpreter, within the kernel's limits. */
static void follow_scripts(char path[PATH_MAX]) {
    enum { MOST_SCRIPTS = 5, LONGEST_LINE = 256 };
    for (int i = 0; i < MOST_SCRIPTS; i++) {
        char line[LONGEST_LINE + 1] = "";
        int fd = vp_open_regular_file(path);
        bool is_script = read(fd, line, LONGEST_LINE) > 2 && vp_starts_with(line, "#!");
        vp_file_close(fd);
        if (!is_script)
            return;
        const char *interpreter = line + 2 + strspn(line + 2, " \t");
        snprintf(path, PATH_MAX, "%.*s", (int)strcspn(interpreter, " \t\n"), interpreter);
    }
}

typedef struct {
    Elf64_Ehdr header;     /* up to `e_machine`, it is the same with 32 bits */
    char loader[PATH_MAX]; /* "" if it names none */
} executable;

static bool read_executable(const char *path, executable *file) {
    const Elf64_Ehdr *header = &file->header;
    int fd = vp_open_regular_file(path);
    *file = (executable){0};
    bool ok = read(fd, &file->header, sizeof *header) == sizeof *header &&
              !memcmp(header->e_ident, ELFMAG, SELFMAG);
    bool is_ours =
        header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB;
    for (size_t i = 0; ok && is_ours && i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        ok = pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) ==
             sizeof segment;
        if (ok && segment.p_type == PT_INTERP)
            ok = pread(fd, file->loader, VP_MIN(segment.p_filesz, sizeof file->loader - 1),
                       (off_t)segment.p_offset) > 0;
    }
    vp_file_close(fd);
    return ok;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static const char *gained_privilege(const char *path) {
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) || statvfs(path, &mount) || mount.f_flag & ST_NOSUID)
        return NULL;
    if (file.st_mode & S_ISUID && file.st_uid != getuid())
        return "is setuid";
    if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
        return "is setgid";
    return getuid() && VP_HAS_FILE_CAPABILITIES(path) ? "has file capabilities" : NULL;
}

static bool is_musl(const executable *file) {
    return vp_starts_with(vp_base_name(file->loader), "ld-musl-");
}

static const char *mismatch(const char *path) {
    char own_path[PATH_MAX];
    executable its, own;
    if (!read_executable(path, &its) || !vp_executable_path(own_path) ||
        !read_executable(own_path, &own))
        return NULL;
    if (its.header.e_machine != own.header.e_machine ||
        its.header.e_ident[EI_CLASS] != own.header.e_ident[EI_CLASS])
        return "is built for another CPU";
    /* The loader can be run as a program, and it names no loader either. */
    if (!*its.loader)
        return vp_starts_with(vp_base_name(path), "ld-") ||
                       vp_same_file(vp_path_stat(path), vp_path_stat(own.loader))
                   ? NULL
                   : "is statically linked";
    return is_musl(&its) != is_musl(&own) ? "is built for another C library" : NULL;
}

void vp_add_why_not_entered(vp_buffer *reason, const char *program) {
    char path[PATH_MAX];
    if (!find_program(program, path))
        return;
    follow_scripts(path);
    const char *fact = mismatch(path);
    if (!fact)
        fact = gained_privilege(path);
    if (fact)
        vp_buffer_printf(reason, "%s %s", path, fact);
}
