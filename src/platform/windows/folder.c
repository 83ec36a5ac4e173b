/* Windows has no calls that start from a folder's handle, so the folder's path serves. */
#include "platform/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>

#include "platform/windows/win32.h"

typedef struct {
    char text[VP_MAX_NAME + VP_MAX_FILE_NAME];
} full_path;

static full_path join(const vp_folder *folder, const char *name) {
    full_path path;
    snprintf(path.text, sizeof path.text, "%s%s", folder->path, name);
    return path;
}

static HANDLE open_entry(const char *path, DWORD flags) {
    vp_wide wide;
    HANDLE file = CreateFileW(vp_widen(&wide, path), FILE_READ_ATTRIBUTES, VP_SHARE_ALL, NULL,
                              OPEN_EXISTING, flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file != INVALID_HANDLE_VALUE)
        return file;
    vp_set_errno();
    return NULL;
}

static vp_file_facts facts_of(HANDLE file) {
    BY_HANDLE_FILE_INFORMATION facts;
    if (!file || !GetFileInformationByHandle(file, &facts))
        return (vp_file_facts){0};
    return (vp_file_facts){true,
                           !(facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY),
                           0,
                           facts.dwVolumeSerialNumber,
                           (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
                           (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
                           vp_file_time_ns(facts.ftLastWriteTime)};
}

static vp_file_facts facts_at(const char *path, DWORD flags) {
    if (vp_is_device(path))
        return (vp_file_facts){.exists = true};
    HANDLE file = open_entry(path, flags);
    vp_file_facts facts = facts_of(file);
    if (file)
        CloseHandle(file);
    return facts;
}

static HANDLE handle_of(int fd) {
    return fd < 0 ? NULL : (HANDLE)_get_osfhandle(fd);
}

vp_file_facts vp_path_stat(const char *path) {
    return facts_at(path, 0);
}

vp_file_facts vp_file_stat(int fd) {
    return facts_of(handle_of(fd));
}

vp_file_facts vp_folder_stat(const vp_folder *folder, const char *name) {
    return facts_at(join(folder, name).text, FILE_FLAG_OPEN_REPARSE_POINT);
}

static bool resolve(const char *path, char resolved[VP_MAX_NAME]) {
    HANDLE file = open_entry(path, 0);
    bool done = file && vp_path_of_file(file, resolved);
    if (file)
        CloseHandle(file);
    return done;
}

bool vp_locate(vp_location *location, const char *path, vp_error *error) {
    char whole[VP_MAX_NAME], parent[VP_MAX_NAME], *folder = location->folder.path;
    *location = (vp_location){{-1}, .found = vp_path_stat(path)};
    if (vp_is_device(path)) {
        snprintf(location->name, sizeof location->name, "%s", path);
        return true;
    }
    const char *known = location->found.exists && resolve(path, whole) ? whole : path;
    const char *name = vp_base_name(known);
    snprintf(parent, sizeof parent, "%.*s.", (int)(name - known), known);
    errno = ENOENT;
    if (!*name || !resolve(parent, folder))
        return vp_fail_system(error, "cannot write %s", path);
    size_t length = strlen(folder);
    if (!vp_ends_with(folder, "\\"))
        snprintf(folder + length, VP_MAX_NAME - length, "\\");
    snprintf(location->name, sizeof location->name, "%.1000s", name);
    return true;
}

bool vp_folder_open(const vp_folder *parent, const char *name, vp_folder *folder) {
    folder->fd = -1;
    return snprintf(folder->path, VP_MAX_NAME, "%s%s\\", parent->path, name) < VP_MAX_NAME &&
           vp_is_directory(folder->path);
}

void vp_folder_close(vp_folder *folder) {
    (void)folder;
}

bool vp_folder_list(const vp_folder *folder, vp_paths *names, vp_error *error) {
    size_t first = names->count;
    bool ok = vp_list_files(join(folder, ".").text, names, error);
    for (size_t i = first; i < names->count; i++) {
        const char *name = vp_base_name(names->items[i]);
        memmove(names->items[i], name, strlen(name) + 1);
    }
    return ok;
}

static int open_descriptor(const vp_folder *folder, const char *name, DWORD access,
                           DWORD disposition) {
    HANDLE file = vp_open_file(join(folder, name).text, access, disposition);
    int fd = file ? _open_osfhandle((intptr_t)file, _O_NOINHERIT) : -1;
    if (file && fd < 0)
        CloseHandle(file);
    return fd;
}

int vp_folder_read(const vp_folder *folder, const char *name) {
    return open_descriptor(folder, name, GENERIC_READ, OPEN_EXISTING);
}

/* A lock needs the right to read, or a right to write that would stop each write from appending. */
int vp_folder_append(const vp_folder *folder, const char *name) {
    return open_descriptor(folder, name, GENERIC_READ | FILE_APPEND_DATA, OPEN_EXISTING);
}

int vp_folder_create(const vp_folder *folder, const char *name, unsigned permissions) {
    (void)permissions;
    return open_descriptor(folder, name, GENERIC_READ | FILE_APPEND_DATA, CREATE_NEW);
}

/* A second name would be of no use, since a file that is open cannot be replaced in one step. */
bool vp_folder_link(const vp_folder *folder, const char *name, const char *second) {
    (void)folder, (void)name, (void)second;
    errno = ENOSYS;
    return false;
}

/* A file that is open can be renamed, but not replaced, so `to` may be gone for a moment. */
bool vp_folder_rename(const vp_folder *folder, const char *from, const char *to) {
    full_path source = join(folder, from), target = join(folder, to);
    if (vp_move_file(source.text, target.text, true))
        return true;
    char name[48];
    snprintf(name, sizeof name, ".vmprof-%lu-%llu.tmp", GetCurrentProcessId(), GetTickCount64());
    full_path aside = join(folder, name);
    if (errno == ENOENT || !vp_move_file(target.text, aside.text, false))
        return false;
    bool moved = vp_move_file(source.text, target.text, false);
    if (moved)
        vp_delete_file(aside.text);
    else
        vp_move_file(aside.text, target.text, false);
    return moved;
}

bool vp_folder_remove(const vp_folder *folder, const char *name) {
    vp_wide wide;
    vp_widen(&wide, join(folder, name).text);
    return DeleteFileW(wide.text) || RemoveDirectoryW(wide.text) || vp_set_errno();
}

void vp_temporary_folder(char path[VP_MAX_NAME]) {
    vp_wide wide = {0};
    GetTempPathW(VP_COUNT(wide.text), wide.text);
    vp_narrow(path, VP_MAX_NAME, wide.text);
}

/* Locks bar reads and writes here, so this one is on a byte that no file reaches. */
bool vp_file_lock(int fd, bool exclusive) {
    OVERLAPPED far_away = {.OffsetHigh = 1 << 30};
    UnlockFileEx(handle_of(fd), 0, 1, 0, &far_away);
    DWORD flags = LOCKFILE_FAIL_IMMEDIATELY | (exclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0);
    return LockFileEx(handle_of(fd), flags, 0, 1, 0, &far_away) ||
           GetLastError() != ERROR_LOCK_VIOLATION;
}

/* A new file takes the permissions of its folder. */
void vp_file_set_permissions(int fd, unsigned permissions) {
    (void)fd, (void)permissions;
}

bool vp_file_write(int fd, const void *bytes, size_t size) {
    return vp_write_file(handle_of(fd), bytes, size);
}

void vp_file_close(int fd) {
    if (fd >= 0)
        _close(fd);
}
