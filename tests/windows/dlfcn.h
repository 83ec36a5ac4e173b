/* What the tests use of POSIX's loader. */
#pragma once

#include "platform/windows/win32.h"

enum { RTLD_LAZY, RTLD_NOW };

#define dlopen(path, mode) ((void *)LoadLibraryA(path))
#define dlsym(library, name) ((void *)GetProcAddress(library, name))

static inline int dlclose(void *library) {
    return !FreeLibrary(library);
}
