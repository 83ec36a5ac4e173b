/* A HotSpot JVM exports tables of its own structures, which are meant for debuggers. */
#pragma once

#include "walk/generated.h"
#include "walk/image.h"

#define VP_HOTSPOT_STRUCTS "gHotSpotVMStructs"

typedef struct {
    uintptr_t first, stride;
    uintptr_t type_at, value_at, field_at, address_at; /* offsets in an entry */
} vp_hotspot_table;

/* One has the offsets of fields, and the other the sizes of types. */
typedef struct {
    vp_hotspot_table fields, types;
} vp_hotspot_tables;

/* They are incomplete until the library's constructors have run. */
vp_hotspot_tables vp_hotspot_tables_of(const vp_loaded_image *image, vp_memory_reader *memory);
/* Sets what it finds. */
void vp_hotspot_layout_read(vp_hotspot_layout *layout, const vp_hotspot_tables *tables,
                            vp_memory_reader *memory);
