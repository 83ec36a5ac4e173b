#include "platform/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "conventions.h"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *vp_create_temporary_page(vp_error *error) {
    const char *folder = variable("TMPDIR");
    if (!folder)
        folder = "/tmp";
    vp_buffer path = {0};
    vp_buffer_printf(&path, "%s/vmprof-XXXXXX.html", folder);
    vp_buffer_add_byte(&path, 0);
    int file = path.failed ? -1 : mkstemps((char *)path.bytes, sizeof ".html" - 1);
    if (file < 0) {
        vp_fail_system(error, "cannot create a page in %s", folder);
        vp_buffer_free(&path);
        return NULL;
    }
    close(file);
    return (char *)path.bytes;
}

/* In a process group of its own, so that it neither writes to our terminal nor ends with us. */
static bool start_detached(const char *program, const char *argument) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < 3; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *const words[] = {(char *)program, (char *)argument, NULL};
    pid_t child;
    bool started = !posix_spawnp(&child, program, &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

bool vp_open_in_browser(const char *path) {
    /* An absolute path cannot be taken for an option or an address. */
    char *page = realpath(path, NULL);
    if (!page)
        return false;
    const char *chosen = variable("BROWSER");
    bool desktop = variable(VP_DESKTOP_VARIABLE) || variable("WAYLAND_DISPLAY");
    bool started = (chosen && start_detached(chosen, page)) ||
                   (desktop && start_detached(VP_DESKTOP_OPENER, page));
    free(page);
    return started;
}
