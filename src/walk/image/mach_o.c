/* The modules of this process on macOS. An image's `symbols` is a handle from dlopen(). */
#include "walk/image.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach-o/getsect.h>

#include "base/compiler.h"

uintptr_t vp_loaded_image_symbol(const vp_loaded_image *image, vp_memory_reader *memory,
                                 const char *name) {
    (void)memory;
    return (uintptr_t)dlsym((void *)image->symbols, name);
}

static void describe(const struct mach_header_64 *header, vp_loaded_image *image) {
    static const char *const NAMES[] = {"__TEXT", "__DATA", "__DATA_CONST"};
    image->bias = (uintptr_t)header;
    for (size_t i = 0; i < VP_COUNT(NAMES); i++) {
        unsigned long size = 0;
        uintptr_t low = (uintptr_t)getsegmentdata(header, NAMES[i], &size);
        if (low)
            vp_loaded_image_add_segment(image, (vp_segment){low, low + size, low + size, i, !i});
    }
}

/* A module that is wanted keeps the handle that is opened here, and so stays loaded. */
bool vp_next_own_image(vp_image_cursor *cursor,
                       bool (*wanted)(const vp_loaded_image *, vp_memory_reader *),
                       vp_own_image *found) {
    for (uint32_t i = (uint32_t)atomic_load(&cursor->progress); i < _dyld_image_count(); i++) {
        const struct mach_header_64 *header = (const void *)_dyld_get_image_header(i);
        const char *path = _dyld_get_image_name(i);
        /* The system's own libraries, of which there are hundreds, hold no interpreter. */
        if (!header || !path || header->flags & MH_DYLIB_IN_CACHE)
            continue;
        void *handle = dlopen(header->filetype == MH_EXECUTE ? NULL : path,
                              RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD | RTLD_FIRST);
        if (!handle)
            continue;
        *found = (vp_own_image){{.path = path, .symbols = (uintptr_t)handle}, .is_resident = true};
        if (wanted(&found->image, &VP_TRUSTING_READER)) {
            describe(header, &found->image);
            atomic_store(&cursor->progress, i + 1);
            return true;
        }
        dlclose(handle);
    }
    dlerror(); /* the program must not find our failures there */
    /* Nothing counts unloads here, so the next scan begins anew. */
    atomic_store(&cursor->progress, 0);
    return false;
}
