/* A handle is no C descriptor, so the program neither sees ours nor closes it. Handles have 32
 * significant bits, which lets `fd` hold one. */
#include "platform/output.h"

#include <stdio.h>
#include <string.h>

#include "platform/windows/win32.h"

static HANDLE standard_error;

static bool write_all(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_recording_file *file = (vp_recording_file *)output;
    return vp_write_file(LongToHandle(file->fd), bytes, size) ||
           vp_fail_system(error, "cannot write the profile %s", file->path);
}

static HANDLE take_descriptor(int fd, vp_error *error) {
    HANDLE file = vp_copy_descriptor(fd);
    DWORD written;
    if (file && (WriteFile(file, "", 0, &written, NULL) || GetLastError() != ERROR_ACCESS_DENIED))
        return file;
    vp_fail(error, "file descriptor must be writeable, and %d is %s", fd,
            file ? "read-only" : "not open");
    if (file)
        CloseHandle(file);
    return NULL;
}

/* With the right to append alone, each write goes to the end whole, whoever else writes. */
static HANDLE open_path(const char *path, vp_open_mode mode, vp_error *error) {
    HANDLE file = mode == VP_OPEN_JOIN ? NULL : vp_open_file(path, GENERIC_WRITE, OPEN_ALWAYS);
    if (file && GetFileType(file) != FILE_TYPE_DISK)
        return file;
    if (file) {
        SetEndOfFile(file);
        CloseHandle(file);
    }
    if (file || mode == VP_OPEN_JOIN)
        file = vp_open_file(path, FILE_APPEND_DATA, OPEN_EXISTING);
    if (!file)
        vp_fail_system(error, "cannot write %s", path);
    return file;
}

bool vp_recording_file_open(vp_recording_file *file, vp_open_mode mode, const char *path, int fd,
                            vp_error *error) {
    HANDLE opened =
        mode == VP_OPEN_DESCRIPTOR ? take_descriptor(fd, error) : open_path(path, mode, error);
    *file = (vp_recording_file){.output = {write_all}, .fd = HandleToLong(opened)};
    if (opened && !vp_path_of_file(opened, file->path) && mode != VP_OPEN_DESCRIPTOR)
        snprintf(file->path, sizeof file->path, "%s", path);
    return opened;
}

bool vp_recording_file_was_replaced(const vp_recording_file *file) {
    return vp_is_other_file(LongToHandle(file->fd), file->path);
}

void vp_recording_file_close(vp_recording_file *file) {
    CloseHandle(LongToHandle(file->fd));
    file->fd = 0;
}

void vp_note_standard_error(void) {
    standard_error = GetStdHandle(STD_ERROR_HANDLE);
}

void vp_tell_user(const char *message) {
    char line[1024];
    snprintf(line, sizeof line, "vmprof: %.1000s\r\n", message);
    vp_wide wide;
    DWORD written;
    vp_widen(&wide, line);
    if (GetStdHandle(STD_ERROR_HANDLE) == standard_error &&
        !WriteConsoleW(standard_error, wide.text, (DWORD)wcslen(wide.text), &written, NULL))
        vp_write_file(standard_error, line, strlen(line));
}
