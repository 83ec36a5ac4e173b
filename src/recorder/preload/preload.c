/* `vmprof record` and `vmprof attachable` preload this into every process of a run. By then
 * libvmprof, which it links, has begun to record or opened its door. All that is left is to load
 * the adapter for the VM that the process holds. */
#include "recorder/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "recorder/settings.h"
#include "vmprof.h"

static void start_lua(const char *folder) {
    char path[VMPROF_MAX_TEXT];
    snprintf(path, sizeof path, "%s/libvmprof-lua.so", folder);
    if (!vp_start_adapter(path))
        vmprof_add_caveat(
            "Lua's frames are missing: they need Lua 5.4, with its symbols exported.");
}

static const struct {
    const char *symbol; /* that the VM exports */
    void (*start)(const char *folder);
} VMS[] = {
    {"Py_GetVersion", vp_start_cpython},
    {"lua_ident", start_lua},
};

bool vp_start_adapter(const char *path) {
    void *adapter = dlopen(path, RTLD_NOW);
    void (*start)(void) = adapter ? (void (*)(void))dlsym(adapter, "vmprof_adapter_start") : NULL;
    if (start)
        start();
    return start;
}

__attribute__((constructor)) static void start_adapters(void) {
    int saved_errno = errno;
    Dl_info own;
    if ((vmprof_is_enabled() || vp_environment_allows_attach()) &&
        dladdr((void *)start_adapters, &own)) {
        char folder[VMPROF_MAX_TEXT];
        const char *slash = strrchr(own.dli_fname, '/');
        snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - own.dli_fname) : 0,
                 own.dli_fname);
        for (size_t i = 0; i < VP_COUNT(VMS); i++)
            if (dlsym(RTLD_DEFAULT, VMS[i].symbol))
                VMS[i].start(folder);
        dlerror();
    }
    errno = saved_errno;
}

/* Otherwise a program built with AddressSanitizer refuses to start behind a preloaded library. */
VMPROF_API const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
