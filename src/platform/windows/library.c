#include "platform/library.h"

#include <stdio.h>
#include <string.h>

#include "platform/windows/win32.h"

/* Beside the program or among the system's, and never from the current folder. */
bool vp_library_load(const char *name, unsigned version, const vp_library_symbol *symbols,
                     size_t count) {
    (void)version;
    char file[64];
    snprintf(file, sizeof file, "lib%s.dll", name);
    HMODULE library = LoadLibraryExA(file, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    size_t found = 0;
    for (FARPROC function;
         library && found < count && (function = GetProcAddress(library, symbols[found].name));)
        memcpy(symbols[found++].pointer, (void *)&function, sizeof function);
    return library && found == count;
}
