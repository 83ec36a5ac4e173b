#include "platform/files.h"

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>

#include "platform/windows/win32.h"

static bool facts_of(const char *path, WIN32_FILE_ATTRIBUTE_DATA *facts) {
    vp_wide wide;
    return !vp_is_device(path) &&
           GetFileAttributesExW(vp_widen(&wide, path), GetFileExInfoStandard, facts);
}

bool vp_is_directory(const char *path) {
    WIN32_FILE_ATTRIBUTE_DATA facts;
    return facts_of(path, &facts) && facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
}

/* From a handle, since the folder's entry is that of a link, and lags behind a file that grows. */
uint64_t vp_file_size(const char *path) {
    HANDLE file = vp_is_device(path) ? NULL : vp_open_file(path, 0, OPEN_EXISTING);
    LARGE_INTEGER size;
    if (!file)
        return 0;
    bool known = GetFileType(file) == FILE_TYPE_DISK && GetFileSizeEx(file, &size);
    CloseHandle(file);
    return known ? (uint64_t)size.QuadPart : 0;
}

int vp_descriptor_named(const char *path) {
    return strcmp(path, "-") ? -1 : _fileno(stdout);
}

int vp_open_input(const char *path) {
    if (strcmp(path, "-") == 0)
        return _setmode(0, _O_BINARY) < 0 ? -1 : 0;
    HANDLE file = vp_open_file(path, GENERIC_READ, OPEN_EXISTING);
    int fd = file ? _open_osfhandle((intptr_t)file, _O_RDONLY | _O_NOINHERIT) : -1;
    if (file && fd < 0)
        CloseHandle(file);
    return fd;
}

/* Here it takes a privilege to make a symbolic link. */
int vp_open_unless_link(const char *path) {
    return vp_open_input(path);
}

bool vp_read_regular_file(const char *path, uint64_t limit,
                          void (*take)(void *context, const void *bytes, size_t size),
                          void *context) {
    uint64_t left = vp_file_size(path);
    HANDLE file = left && left <= limit ? vp_open_file(path, GENERIC_READ, OPEN_EXISTING) : NULL;
    if (!file)
        return false;
    char block[VP_FILE_BLOCK];
    for (DWORD wanted, got; (wanted = (DWORD)VP_MIN(left, sizeof block)) &&
                            ReadFile(file, block, wanted, &got, NULL) && got == wanted;
         left -= got)
        take(context, block, got);
    CloseHandle(file);
    return !left;
}

bool vp_list_files(const char *directory, vp_paths *paths, vp_error *error) {
    char name[VP_MAX_NAME];
    vp_wide pattern;
    WIN32_FIND_DATAW entry;
    snprintf(name, sizeof name, "%s\\*", directory);
    HANDLE listing = FindFirstFileW(vp_widen(&pattern, name), &entry);
    if (listing == INVALID_HANDLE_VALUE)
        return vp_set_errno() || vp_fail_system(error, "cannot read %s", directory);
    size_t first = paths->count;
    bool ok = true;
    do
        ok = vp_paths_add(paths, directory, vp_narrow(name, sizeof name, entry.cFileName), error);
    while (ok && FindNextFileW(listing, &entry));
    FindClose(listing);
    vp_paths_sort(paths, first);
    return ok;
}
