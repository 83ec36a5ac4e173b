#include "platform/shared_file.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "platform/windows/win32.h"

bool vp_can_be_shared(const char *path) {
    return strcmp(path, "-") != 0 && !vp_is_device(path);
}

static bool open_and_resolve(vp_shared_file *file, const char *path, DWORD disposition) {
    HANDLE opened = vp_open_file(path, GENERIC_WRITE, disposition);
    bool resolved = opened && vp_path_of_file(opened, file->path);
    if (opened)
        CloseHandle(opened);
    return resolved;
}

static bool create_in_place(vp_shared_file *file, const char *path) {
    if (!open_and_resolve(file, path, OPEN_EXISTING))
        return open_and_resolve(file, path, OPEN_ALWAYS);
    snprintf(file->backup, sizeof file->backup, "%.*s.vmprof-%lu.old",
             (int)(vp_base_name(file->path) - file->path), file->path, GetCurrentProcessId());
    if (!vp_move_file(file->path, file->backup, true))
        return false;
    if (open_and_resolve(file, file->path, CREATE_NEW))
        return true;
    vp_move_file(file->backup, file->path, true);
    return false;
}

bool vp_shared_file_create(vp_shared_file *file, const char *path, vp_error *error) {
    *file = (vp_shared_file){0};
    return (path ? create_in_place(file, path)
                 : vp_create_temporary("profile", ".vmprof", file->path)) ||
           vp_fail_system(error, "cannot write %s", path ? path : file->path);
}

void vp_shared_file_keep(vp_shared_file *file) {
    if (*file->backup)
        vp_delete_file(file->backup);
    *file->backup = 0;
}

void vp_shared_file_discard(vp_shared_file *file) {
    if (*file->backup)
        vp_move_file(file->backup, file->path, true);
    else
        vp_delete_file(file->path);
    *file->backup = 0;
}

/* Asking whether a file is open would shut out a writer that is just opening it. The helpers that
 * this is for, multiprocessing's fork server and resource tracker, do not exist here. */
void vp_shared_file_await_writers(const vp_shared_file *file, uint64_t timeout_ns) {
    (void)file, (void)timeout_ns;
}
