#include "platform/live_file.h"

#include <io.h>

#include "platform/windows/win32.h"

bool vp_live_file_began_anew(FILE *file, const char *path) {
    HANDLE opened = (HANDLE)_get_osfhandle(_fileno(file));
    LARGE_INTEGER size;
    return GetFileType(opened) == FILE_TYPE_DISK &&
           (vp_is_other_file(opened, path) ||
            (GetFileSizeEx(opened, &size) && size.QuadPart < _ftelli64(file)));
}
