#include "profile/origin.h"

#include <string.h>

#include "base/text.h"
#include "profile/profile.h"

/* What follows the folder whose name holds `part`; NULL if there is none. */
static const char *inside(const char *path, const char *part) {
    const char *found = strstr(path, part);
    found = found ? strpbrk(found + strlen(part) - 1, "/\\") : NULL;
    return found ? found + 1 : NULL;
}

static const char *library_part(const char *path, vp_origin *origin) {
    static const char *const packages[] = {"site-packages", "dist-packages"};
    static const char *const standard[] = {"/lib/python3", "/lib64/python3", "/lib/python2",
                                           "/lib/pypy",    "/lib-python/3",  "\\Lib\\"};
    const char *part = NULL;
    for (size_t i = 0; !part && i < VP_COUNT(packages); i++)
        part = inside(path, packages[i]);
    *origin = part ? VP_ORIGIN_PACKAGE : VP_ORIGIN_STANDARD;
    for (size_t i = 0; !part && i < VP_COUNT(standard); i++)
        part = inside(path, standard[i]);
    return part ? part : vp_starts_with(path, "<frozen ") ? path : NULL;
}

vp_origin vp_origin_of(const vp_function *function) {
    vp_origin origin;
    if (!vp_is_vm_function(function))
        return VP_ORIGIN_OTHER;
    return library_part(function->file, &origin) ? origin : VP_ORIGIN_USER;
}

const char *vp_short_path(const char *path) {
    vp_origin origin;
    const char *part = library_part(path, &origin);
    if (part)
        return part;
    part = vp_base_name(path);
    /* Every package has these. */
    if (part > path && vp_starts_with(part, "__"))
        for (part--; part > path && part[-1] != '/' && part[-1] != '\\';)
            part--;
    return part;
}
