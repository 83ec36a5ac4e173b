/* Between Win32 and the rest of the project, which speaks UTF-8 and errno. */
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/output.h"
#include "base/text.h"

enum { VP_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

typedef struct {
    wchar_t text[VP_MAX_NAME];
} vp_wide;

/* Gives `wide->text`, which is empty if the text does not fit. */
wchar_t *vp_widen(vp_wide *wide, const char *text);
/* Gives `text`, which is empty if `wide` does not fit in its `size` bytes. */
char *vp_narrow(char *text, size_t size, const wchar_t *wide);

/* Sets errno from the latest Win32 error, and returns false. */
bool vp_set_errno(void);

/* A function of a DLL in the system's folder, which stays loaded; NULL if there is none. */
typedef void (*vp_any_function)(void);
vp_any_function vp_system_function(const wchar_t *library, const char *name);

/* Keeps this module loaded for good, since the system is about to be given its functions. */
bool vp_stay_loaded(void);

static inline uint64_t vp_file_time_ns(FILETIME time) {
    return ((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) * 100;
}

static inline DWORD vp_milliseconds(uint64_t ns) {
    return ns / VP_MILLISECOND < INFINITE - 1 ? (DWORD)((ns + VP_MILLISECOND - 1) / VP_MILLISECOND)
                                              : INFINITE;
}

/* ---- Files. These set errno when they fail. ---- */

/* NULL on failure. Others stay free to read, write, rename and delete the file. */
HANDLE vp_open_file(const char *path, DWORD access, DWORD disposition);
/* Our own copy of the handle behind a C descriptor; NULL on failure. */
HANDLE vp_copy_descriptor(int fd);
/* Points a C descriptor at NUL. */
void vp_release_stream(int fd);
bool vp_write_file(HANDLE file, const void *bytes, size_t size);
/* Absolute, with links followed. */
bool vp_path_of_file(HANDLE file, char path[VP_MAX_NAME]);
bool vp_move_file(const char *from, const char *to, bool replace);
void vp_delete_file(const char *path);
/* Whether `path` leads to a file, and to another than the open one. */
bool vp_is_other_file(HANDLE file, const char *path);
/* Such as NUL, CON or a named pipe. */
bool vp_is_device(const char *path);
/* Creates an empty file among this user's temporary files. */
bool vp_create_temporary(const char *start, const char *ending, char path[VP_MAX_NAME]);
