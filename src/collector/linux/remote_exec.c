#include "collector/linux/remote_exec.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/folder.h"
#include "platform/launch.h"

/* It may run long after we have given up, so it deletes itself, and says nothing if it fails. */
static const char SCRIPT[] =
    "try:\n"
    "    import posix, _ctypes as c\n"
    "    posix.unlink('%s')\n"
    "    library = c.dlopen(bytes.fromhex('%s'))\n"
    "    c.call_function(c.dlsym(library, 'vmprof_allow_attach_once'), ())\n"
    "except Exception:\n"
    "    pass\n";

/* Only an interpreter of the same version can make the request, so we run the process's own. That
 * must not be another user's program. */
static bool find_interpreter(vp_remote *remote, char path[VP_MAX_NAME]) {
    static const char NAME[] = "python3.";
    enum { OLDEST_MINOR = 14 };
    struct stat folder, running, found;
    ssize_t size = readlinkat(remote->folder, "exe", path, VP_MAX_NAME - 1);
    path[VP_MAX(size, 0)] = 0;
    const char *name = vp_base_name(path);
    return vp_starts_with(name, NAME) && strtol(name + strlen(NAME), NULL, 10) >= OLDEST_MINOR &&
           !fstatat(remote->folder, "exe", &running, 0) && !stat(path, &found) &&
           running.st_dev == found.st_dev && running.st_ino == found.st_ino &&
           !fstat(remote->folder, &folder) && folder.st_uid == geteuid() &&
           (found.st_uid == geteuid() || !found.st_uid);
}

static bool is_visible(vp_remote *remote, const char *path) {
    const char *located = vp_remote_locate(remote, path);
    return located && vp_same_file(vp_path_stat(located), vp_path_stat(path));
}

static bool request(char *interpreter, uint32_t pid, const char *script) {
    char code[128];
    snprintf(code, sizeof code,
             "import sys; sys.excepthook = lambda *_: 0; sys.remote_exec(%u, '%s')", (unsigned)pid,
             script);
    char *command[] = {interpreter, "-I", "-S", "-c", code, NULL};
    pid_t child;
    int status;
    return !posix_spawn(&child, interpreter, NULL, NULL, command, environ) &&
           waitpid(child, &status, 0) == child && !status;
}

bool vp_ask_python_to_listen(vp_remote *remote) {
    char interpreter[VP_MAX_NAME], library[VP_MAX_NAME], script[] = "/tmp/vmprof-attach-XXXXXX";
    vp_error ignored;
    if (!find_interpreter(remote, interpreter) ||
        !vp_find_installed("libvmprof.so.1", library, &ignored) || !is_visible(remote, library))
        return false;
    int fd = mkostemp(script, O_CLOEXEC);
    if (fd < 0)
        return false;
    vp_buffer digits = {0};
    for (const char *next = library; *next; next++)
        vp_buffer_printf(&digits, "%02x", (unsigned char)*next);
    bool is_written = dprintf(fd, SCRIPT, script, vp_buffer_text(&digits)) > 0;
    close(fd);
    vp_buffer_free(&digits);
    if (is_written && is_visible(remote, script) && request(interpreter, remote->pid, script))
        return true;
    unlink(script);
    return false;
}
