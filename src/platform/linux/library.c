#include "platform/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool vp_library_load(const char *name, unsigned version, const vp_library_symbol *symbols,
                     size_t count) {
    char file[64];
    snprintf(file, sizeof file, "lib%s.so.%u", name, version);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; library && i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return false;
        memcpy(symbols[i].pointer, (void *)&address, sizeof address);
    }
    return library;
}
