/* Keeps the table in step with the loader. There is no lock, so a fork leaves nothing held. */
#include <stdlib.h>

#include "platform/extent.h"
#include "walk/native/records/table.h"

static uint32_t find_record(const vp_loaded_image *image) {
    for (uint32_t module = atomic_load(&vp_module_count); module; module--) {
        const vp_module_record *old = &vp_module_records[module];
        if (atomic_load(&old->filled) && old->image.low == image->low &&
            old->image.high == image->high && !strcmp(old->image.path, image->path))
            return module;
    }
    return 0;
}

static uint32_t add_record(const vp_loaded_image *image) {
    char *name = image->high - image->bias <= UINT32_MAX ? strdup(image->path) : NULL;
    unsigned count = atomic_load(&vp_module_count);
    do {
        if (!name || count + 1 == VP_MAX_MODULES) {
            free(name);
            return 0;
        }
    } while (!atomic_compare_exchange_weak(&vp_module_count, &count, count + 1));
    vp_module_record *record = &vp_module_records[count + 1];
    char *absolute = name[0] == '/' ? NULL : realpath(name, NULL);
    record->image = *image;
    record->image.path = name;
    record->module = (vp_loaded_module){absolute ? absolute : name, "", image->bias};
    atomic_store(&record->filled, true);
    return count + 1;
}

static void note(const vp_loaded_image *image, void *seen) {
    uint32_t module = find_record(image);
    module = module ? module : add_record(image);
    ((uint8_t *)seen)[module / 8] |= 1 << module % 8;
    atomic_store(&vp_module_records[module].live, module != 0);
}

void vp_modules_refresh(void) {
    static _Atomic uint64_t known_changes = UINT64_MAX;
    uint64_t changes = vp_images_changes();
    if (changes == atomic_load(&known_changes))
        return;
    uint8_t seen[VP_MAX_MODULES / 8] = {0};
    uint32_t known_before = atomic_load(&vp_module_count);
    vp_images_list(note, seen);
    for (uint32_t module = known_before; module; module--)
        if (!(seen[module / 8] >> module % 8 & 1))
            atomic_store(&vp_module_records[module].live, false);
    atomic_store(&known_changes, changes);
}

const vp_loaded_module *vp_modules_get(uint32_t module) {
    return &vp_module_records[module].module;
}

vp_extent vp_extent_around(uintptr_t address) {
    vp_place place;
    vp_modules_refresh();
    if (!vp_modules_find(address, &place))
        return (vp_extent){address, address, ""};
    const vp_module_record *record = &vp_module_records[place.module];
    return (vp_extent){record->image.low, record->image.high, record->module.path};
}
