#include "platform/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "conventions.h"

bool vp_library_load(const char *name, unsigned version, const vp_library_symbol *symbols,
                     size_t count) {
    char file[64];
    snprintf(file, sizeof file, VP_LIBRARY_NAME, name, version);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    void *address = library;
    for (size_t i = 0; address && i < count; i++) {
        address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer, (void *)&address, sizeof address);
    }
    dlerror(); /* a profiled program must not find our failure there */
    return address;
}
