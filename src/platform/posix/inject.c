#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "conventions.h"
#include "platform/launch.h"
#include "platform/posix/program.h"

#define PRELOAD "libvmprof-preload.so"

/* Beside us in the package, else where `make install` or pip put it. Of the packages of several
 * Pythons, the newest is the one that this program came with. */
bool vp_find_preload(char found[PATH_MAX], vp_error *error) {
    static const char *const PLACES[] = {"", "../lib*/", "../lib/*-linux-*/",
                                         "../lib*/p*/*-packages/vmprof/"};
    char own[PATH_MAX];
    if (!vp_executable_path(own))
        return vp_fail_system(error, "cannot tell where vmprof is installed");
    time_t newest = -1;
    for (size_t i = 0; i < VP_COUNT(PLACES) && (newest < 0 || i > 1); i++) {
        vp_buffer pattern = {0};
        vp_add_glob_literal(&pattern, own, (size_t)(vp_base_name(own) - own));
        vp_buffer_printf(&pattern, "%s" PRELOAD, PLACES[i]);
        glob_t matches = {0};
        glob(vp_buffer_text(&pattern), 0, NULL, &matches);
        for (size_t match = 0; match < matches.gl_pathc; match++) {
            struct stat file;
            if (!stat(matches.gl_pathv[match], &file) && file.st_ctime > newest &&
                realpath(matches.gl_pathv[match], found))
                newest = file.st_ctime;
        }
        globfree(&matches);
        vp_buffer_free(&pattern);
    }
    return newest >= 0 ||
           vp_fail(error, "%s has no " PRELOAD " near it: install vmprof again", own);
}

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
    char path[PATH_MAX];
    if (!vp_find_preload(path, error))
        return false;
    if (strchr(path, ':'))
        return vp_fail(error, "the loader cannot preload %s, which has a colon in its path", path);
    /* The loader splits its list of libraries at spaces, but not its list of folders. */
    const char *folders = VP_LIBRARY_PATH_VARIABLE;
    const char *library = folders && strchr(path, ' ') ? vp_base_name(path) : path;
    bool done = !setenv(name, value, 1) &&
                append_to_list(VP_PRELOAD_VARIABLE, library, strlen(library)) &&
                (library == path || append_to_list(folders, path, (size_t)(library - path)));
    return done || vp_fail_memory(error);
}

const char *vp_why_not_entered(void) {
    return VP_NOT_PRELOADED;
}
