/* Has CPython load the recorder, through python/vmprof/_boot. Windows cannot preload a library. On
 * macOS, the system's programs drop DYLD_INSERT_LIBRARIES from the environment, so it would not get
 * past a shell script, and dyld aborts a program that cannot load what it names. */
#include <stdlib.h>
#include <string.h>

#include "platform/environment.h"
#include "platform/launch.h"

bool vp_inject_recorder(const char *name, const char *value, vp_error *error) {
    char boot[VP_MAX_NAME];
    if (!vp_find_installed("_boot", boot, error))
        return false;
    if (strchr(boot, vp_path_list_separator))
        return vp_fail(error, "PYTHONPATH cannot hold %s, which has a '%c' in its path", boot,
                       vp_path_list_separator);
    vp_buffer path = {0};
    vp_buffer_add_text(&path, boot);
    /* An empty entry would stand for the current folder. */
    const char *others = getenv("PYTHONPATH");
    if (others && *others)
        vp_buffer_printf(&path, "%c%s", vp_path_list_separator, others);
    bool done = !path.failed && vp_set_environment("PYTHONPATH", vp_buffer_text(&path)) &&
                vp_set_environment(name, value);
    vp_buffer_free(&path);
    return done || vp_fail_memory(error);
}

/* A program's file does not show whether it runs CPython, or with which flags. */
void vp_add_why_not_entered(vp_buffer *reason, const char *program) {
    (void)reason, (void)program;
}
