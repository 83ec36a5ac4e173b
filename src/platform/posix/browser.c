#include "platform/browser.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "conventions.h"
#include "platform/folder.h"

enum { PAGE_LIFE_SECONDS = 24 * 60 * 60 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool has_desktop(void) {
    return variable(VP_DESKTOP_VARIABLE) || variable("WAYLAND_DISPLAY");
}

static void remove_old_pages(const char *folder) {
    vp_paths paths = {0};
    vp_error ignored;
    vp_list_files(folder, &paths, &ignored);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        struct stat facts;
        if (!fnmatch("vmprof-??????.html", vp_base_name(path), 0) && !stat(path, &facts) &&
            facts.st_mtime < time(NULL) - PAGE_LIFE_SECONDS)
            unlink(path);
    }
    vp_paths_free(&paths);
}

/* A browser that is a snap, as Ubuntu's are, has a /tmp of its own. It may read the home folder,
 * but for its hidden folders. So users of snaps get a folder there, which nothing else cleans. */
static bool find_folder_for_snaps(char folder[VP_MAX_NAME]) {
    const char *home = variable("HOME");
    if (!home || variable("TMPDIR") || !has_desktop())
        return false;
    snprintf(folder, VP_MAX_NAME, "%s/snap", home);
    if (!vp_is_directory(folder))
        return false;
    snprintf(folder, VP_MAX_NAME, "%s/vmprof-pages", home);
    mkdir(folder, S_IRWXU);
    remove_old_pages(folder);
    return !access(folder, W_OK | X_OK);
}

char *vp_create_temporary_page(vp_error *error) {
    char folder[VP_MAX_NAME];
    if (!find_folder_for_snaps(folder))
        vp_temporary_folder(folder);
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
    bool started = (chosen && start_detached(chosen, page)) ||
                   (has_desktop() && start_detached(VP_DESKTOP_OPENER, page));
    free(page);
    return started;
}
