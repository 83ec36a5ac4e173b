#include "symbols/elf/libdw.h"

#include <dlfcn.h>

bool vp_libdw_load(vp_libdw *dw) {
    void *library = dlopen("libdw.so.1", RTLD_LAZY); /* stays open */
    bool ok = library;
#define LOAD(result, name, parameters) ok = ok && (*(void **)&dw->name = dlsym(library, #name));
    VP_LIBDW_FUNCTIONS(LOAD)
    dlerror();
    return ok && dw->elf_version(1);
}
