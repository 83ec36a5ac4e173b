#include "symbols/elf/libdw.h"

#include <dlfcn.h>

bool vp_libdw_load(vp_libdw *dw) {
    void *library = dlopen("libdw.so.1", RTLD_LAZY); /* stays open */
    if (!library) {
        dlerror();
        return false;
    }
    bool ok = true;
#define LOAD(result, name, parameters)                                                             \
    *(void **)&dw->name = dlsym(library, #name);                                                   \
    ok = ok && dw->name;
    VP_LIBDW_FUNCTIONS(LOAD)
    dlerror();
    return ok && dw->elf_version(1);
}
