/* What the other files need of Win32's files. */
#include "platform/windows/win32.h"

#include <errno.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "platform/files.h"
#include "platform/system.h"

HANDLE vp_open_file(const char *path, DWORD access, DWORD disposition) {
    vp_wide wide;
    HANDLE file = CreateFileW(vp_widen(&wide, path), access, VP_SHARE_ALL, NULL, disposition,
                              FILE_ATTRIBUTE_NORMAL, NULL);
    if (file != INVALID_HANDLE_VALUE)
        return file;
    vp_set_errno();
    if (vp_is_directory(path))
        errno = EISDIR;
    return NULL;
}

/* MinGW's headers lack it. */
__declspec(dllimport) _invalid_parameter_handler
_set_thread_local_invalid_parameter_handler(_invalid_parameter_handler handler);

static void ignore_invalid(const wchar_t *expression, const wchar_t *function, const wchar_t *file,
                           unsigned line, uintptr_t reserved) {
    (void)expression, (void)function, (void)file, (void)line, (void)reserved;
}

HANDLE vp_copy_descriptor(int fd) {
    /* By default the C library ends the process over a descriptor that is not open. */
    _invalid_parameter_handler before = _set_thread_local_invalid_parameter_handler(ignore_invalid);
    intptr_t original = _get_osfhandle(fd);
    _set_thread_local_invalid_parameter_handler(before);
    HANDLE copy, self = GetCurrentProcess();
    if (original > 0 &&
        DuplicateHandle(self, (HANDLE)original, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return copy;
    errno = EBADF;
    return NULL;
}

bool vp_write_file(HANDLE file, const void *bytes, size_t size) {
    DWORD written;
    for (size_t done = 0; done < size; done += written)
        if (!WriteFile(file, (const char *)bytes + done, (DWORD)VP_MIN(size - done, 1 << 30),
                       &written, NULL))
            return vp_set_errno();
    return true;
}

bool vp_path_of_file(HANDLE file, char path[VP_MAX_NAME]) {
    vp_wide wide;
    DWORD length = GetFinalPathNameByHandleW(file, wide.text, VP_COUNT(wide.text), 0);
    if (!length || length >= VP_COUNT(wide.text))
        return vp_set_errno();
    /* It starts with \\?\, which only a long path needs. */
    wchar_t *start = wide.text;
    if (length < MAX_PATH && start[5] == L':') {
        start += wcslen(L"\\\\?\\");
    } else if (length < MAX_PATH && !wcsncmp(start + 4, L"UNC\\", 4)) {
        start += wcslen(L"\\\\?\\UN");
        *start = L'\\';
    }
    return *vp_narrow(path, VP_MAX_NAME, start);
}

bool vp_move_file(const char *from, const char *to, bool replace) {
    vp_wide wide_from, wide_to;
    return MoveFileExW(vp_widen(&wide_from, from), vp_widen(&wide_to, to),
                       replace ? MOVEFILE_REPLACE_EXISTING : 0) ||
           vp_set_errno();
}

void vp_delete_file(const char *path) {
    vp_wide wide;
    DeleteFileW(vp_widen(&wide, path));
}

bool vp_is_other_file(HANDLE file, const char *path) {
    BY_HANDLE_FILE_INFORMATION ours, named;
    HANDLE other = vp_is_device(path) ? NULL : vp_open_file(path, 0, OPEN_EXISTING);
    if (!other)
        return false;
    bool known =
        GetFileInformationByHandle(file, &ours) && GetFileInformationByHandle(other, &named);
    CloseHandle(other);
    return known && (ours.dwVolumeSerialNumber != named.dwVolumeSerialNumber ||
                     ours.nFileIndexHigh != named.nFileIndexHigh ||
                     ours.nFileIndexLow != named.nFileIndexLow);
}

bool vp_is_device(const char *path) {
    vp_wide wide, full;
    DWORD length = GetFullPathNameW(vp_widen(&wide, path), VP_COUNT(full.text), full.text, NULL);
    return length && length < VP_COUNT(full.text) && !wcsncmp(full.text, L"\\\\.\\", 4);
}

bool vp_create_temporary(const char *start, const char *ending, char path[VP_MAX_NAME]) {
    wchar_t wide[MAX_PATH + 1] = L"";
    char folder[3 * MAX_PATH + 1];
    GetTempPathW(VP_COUNT(wide), wide);
    vp_narrow(folder, sizeof folder, wide);
    HANDLE file;
    do {
        snprintf(path, VP_MAX_NAME, "%s%s-%08x%s", folder, start,
                 (unsigned)vp_hash(vp_monotonic_ns()), ending);
        file = vp_open_file(path, GENERIC_WRITE, CREATE_NEW);
    } while (!file && errno == EEXIST);
    return file && CloseHandle(file);
}
