/* The life of the process: loading, forking, replacing itself and ending. */
#include "recorder/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/hooks/imports.h"
#include "recorder/hooks/termination.h"
#include "walk/native/modules.h"

/* Tells other copies of this library that this module has one. */
static const struct {
    Elf64_Nhdr header;
    char name[8];
} copy_note __attribute__((section(".note.vmprof"), aligned(4), used)) = {{7, 0, 1}, "vmprof"};

static int find_other_note(struct dl_phdr_info *executable, size_t size, void *found) {
    (void)size;
    for (int i = 0; i < executable->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &executable->dlpi_phdr[i];
        if (part->p_type != PT_NOTE)
            continue;
        const void *note = memmem((const void *)(executable->dlpi_addr + part->p_vaddr),
                                  part->p_memsz, &copy_note, sizeof copy_note);
        *(bool *)found |= note && note != &copy_note;
    }
    return 1;
}

bool vp_executable_has_other_copy(void) {
    bool found = false;
    dl_iterate_phdr(find_other_note, &found);
    return found;
}

/* In the library that `vmprof record` preloads: true if another sampler records this process. */
bool vmprof_preload_hands_over(void) __attribute__((weak, visibility("default")));

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    if (!vmprof_preload_hands_over || !vmprof_preload_hands_over())
        vp_on_load();
    errno = saved_errno;
}

static void on_exit_with(int status, void *unused) {
    (void)unused;
    vp_on_ending(VP_ENDING_EXITED, status & 0xff);
}

static void on_exit_without_status(void) {
    vp_on_ending(VP_ENDING_STOPPED, 0);
}

/* Only glibc has it. */
int on_exit(void (*function)(int, void *), void *argument) __attribute__((weak));

static void prepare(void) {
    vp_imports_prepare();
    /* An allocator registers its fork handlers at its first use. Ours must come after them. */
    void *volatile first_use = malloc(1);
    free(first_use);
    pthread_atfork(vp_before_fork, vp_after_fork_in_parent, vp_after_fork_in_child);
    if (on_exit)
        on_exit(on_exit_with, NULL);
    else
        atexit(on_exit_without_status);
}

void vp_hooks_install(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    vp_imports_hook();
}

void vp_hooks_remove(void) {
    vp_imports_unhook();
}

void vp_hook__exit(int status) {
    on_exit_with(status, NULL);
    vp_libc._exit(status);
}

/* This is how a program that has dealt with Ctrl-C ends. */
static void before_signalling_self(int signal) {
    struct sigaction action;
    if ((signal == SIGINT || signal == SIGTERM || signal == SIGHUP) &&
        !vp_libc.sigaction(signal, NULL, &action) && action.sa_handler == SIG_DFL)
        vp_on_ending(VP_ENDING_STOPPED, 0);
}

int vp_hook_kill(pid_t pid, int signal) {
    if (pid == getpid())
        before_signalling_self(signal);
    else if (signal == SIGTERM && vp_terminate_in_order(pid))
        return 0;
    return vp_libc.kill(pid, signal);
}

int vp_hook_raise(int signal) {
    before_signalling_self(signal);
    return vp_libc.raise(signal);
}

/* A search of PATH tries many files that are not there. */
static void before_exec(const char *path) {
    if (!strchr(path, '/') || !access(path, X_OK))
        vp_on_ending(VP_ENDING_EXEC, 0);
}

int vp_hook_execve(const char *path, char *const *arguments, char *const *environment) {
    before_exec(path);
    return vp_libc.execve(path, arguments, environment);
}

int vp_hook_execv(const char *path, char *const *arguments) {
    before_exec(path);
    return vp_libc.execv(path, arguments);
}

int vp_hook_execvp(const char *name, char *const *arguments) {
    before_exec(name);
    return vp_libc.execvp(name, arguments);
}

int vp_hook_dlclose(void *library) {
    vp_modules_before_unload();
    int result = vp_libc.dlclose(library);
    vp_modules_after_unload();
    return result;
}
