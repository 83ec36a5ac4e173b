/* The modules that are loaded right now, for the walk. All safe while a thread is suspended. */
#pragma once

#include <stdatomic.h>

#include "platform/windows/win32.h"
#include "walk/native/modules.h"

typedef struct {
    vp_loaded_module file; /* its bias is its base */
    uint32_t size;
    const RUNTIME_FUNCTION *functions; /* in order of address */
    uint32_t function_count;
    atomic_bool loaded;
} vp_image;

/* No image is unmapped between these two. */
void vp_images_enter(void);
void vp_images_leave(void);
/* NULL if `address` is in none. */
const vp_image *vp_images_find(uintptr_t address, vp_place *place);
