#include "platform/live_file.h"

#include <io.h>

#include "platform/files.h"
#include "platform/windows/win32.h"

FILE *vp_open_to_follow(const char *path) {
    int fd = vp_open_input(path);
    return fd < 0 ? NULL : _fdopen(fd, "rb");
}

bool vp_live_file_began_anew(FILE *file, const char *path) {
    HANDLE opened = (HANDLE)_get_osfhandle(_fileno(file));
    LARGE_INTEGER size;
    return GetFileType(opened) == FILE_TYPE_DISK &&
           (vp_is_other_file(opened, path) ||
            (GetFileSizeEx(opened, &size) && size.QuadPart < _ftelli64(file)));
}

/* A file that is open can be renamed, but not replaced, so `path` is gone for a moment. */
bool vp_live_file_set_aside(const char *path, const char *name, vp_error *error) {
    if (!vp_move_file(path, name, false))
        return vp_fail_system(error, "cannot move %s to %s", path, name);
    HANDLE empty = vp_open_file(path, GENERIC_WRITE, CREATE_NEW);
    if (empty)
        return CloseHandle(empty);
    vp_fail_system(error, "cannot write %s", path);
    vp_move_file(name, path, false);
    return false;
}
