#include "cli/pypy_parts.h"

#include <stdio.h>

#include "cli/command.h"
#include "formats/vmprof/vmprof.h"
#include "platform/files.h"

bool vp_append_pypy_parts(const char *path, uint32_t root, vp_output *output) {
    char folder[VP_MAX_NAME + 32];
    snprintf(folder, sizeof folder, "%s.pypy-%u", path, (unsigned)root);
    if (!vp_is_directory(folder))
        return false;
    vp_error error;
    vp_paths parts = {0};
    vp_profile *profile = vp_list_files(folder, &parts, &error)
                              ? vp_load((const char *const *)parts.items, parts.count, &error)
                              : NULL;
    if (profile && vp_profile_write(profile, vp_vmprof_writer(output), &error)) {
        for (size_t i = 0; i < parts.count; i++)
            remove(parts.items[i]);
        remove(folder);
    } else {
        vp_remark("%s; PyPy's samples are in %s", error.message, folder);
    }
    vp_profile_free(profile);
    vp_paths_free(&parts);
    return true;
}
