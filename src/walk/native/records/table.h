/* Every module that this process has been seen to load. A record never changes, but for `live`. */
#pragma once

#include <stdatomic.h>

#include "walk/native/modules.h"
#include "walk/native/records/images.h"

enum { VP_MAX_MODULES = 16384 };

typedef struct {
    vp_loaded_image image;
    vp_loaded_module module;
    atomic_bool filled, live;
} vp_module_record;

/* From 1 to `vp_module_count`. */
extern vp_module_record vp_module_records[VP_MAX_MODULES];
extern atomic_uint vp_module_count;
