#include "cli/pypy_parts.h"

#include <stdio.h>

#include "cli/command.h"
#include "formats/vmprof/vmprof.h"

bool vp_append_pypy_parts(vp_shared_file *file, uint32_t root) {
    const vp_folder *parent = &file->location.folder;
    char name[VP_MAX_FILE_NAME + 32];
    vp_folder folder;
    snprintf(name, sizeof name, "%s.pypy-%u", file->location.name, (unsigned)root);
    if (!vp_folder_open(parent, name, &folder))
        return false;
    vp_error error;
    vp_paths parts = {0};
    vp_profile *profile =
        vp_folder_list(&folder, &parts, &error)
            ? vp_load_from(&folder, (const char *const *)parts.items, parts.count, &error)
            : NULL;
    if (profile && vp_profile_write(profile, vp_vmprof_writer(&file->output), &error)) {
        for (size_t i = 0; i < parts.count; i++)
            vp_folder_remove(&folder, parts.items[i]);
        vp_folder_remove(parent, name);
    } else {
        vp_remark("%s; PyPy's samples are in %s", error.message, folder.path);
    }
    vp_profile_free(profile);
    vp_paths_free(&parts);
    vp_folder_close(&folder);
    return true;
}
