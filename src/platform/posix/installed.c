#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "platform/launch.h"
#include "platform/posix/program.h"

/* Beside us in the package, else where `make install` or pip put it. Of the packages of several
 * Pythons, the newest is the one that this program came with. */
bool vp_find_installed(const char *name, char found[VP_MAX_NAME], vp_error *error) {
    static const char *const PLACES[] = {"", "../lib*/", "../lib/*-linux-*/",
                                         "../lib*/p*/*-packages/vmprof/"};
    char own[PATH_MAX];
    if (!vp_executable_path(own))
        return vp_fail_system(error, "cannot tell where vmprof is installed");
    time_t newest = -1;
    for (size_t i = 0; i < VP_COUNT(PLACES) && (newest < 0 || i > 1); i++) {
        vp_buffer pattern = {0};
        vp_add_glob_literal(&pattern, own, (size_t)(vp_base_name(own) - own));
        vp_buffer_printf(&pattern, "%s%s", PLACES[i], name);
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
    return newest >= 0 || vp_fail(error, "%s has no %s near it: install vmprof again", own, name);
}
