#include "walk/native/records/images.h"

#include <link.h>

#include "base/compiler.h"
#include "platform/posix/program.h"

typedef struct {
    void (*found)(const vp_loaded_image *image, void *context);
    void *context;
} listener;

static int visit(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    char executable[PATH_MAX];
    vp_loaded_image image = {UINTPTR_MAX, .bias = module->dlpi_addr, .path = module->dlpi_name};
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &module->dlpi_phdr[i];
        uintptr_t start = image.bias + part->p_vaddr;
        if (part->p_type == PT_LOAD) {
            image.low = VP_MIN(image.low, start);
            image.high = VP_MAX(image.high, start + part->p_memsz);
        } else if (part->p_type == PT_GNU_EH_FRAME) {
            image.starts = start;
            image.starts_size = part->p_memsz;
        }
    }
    if (!image.path[0] && vp_executable_path(executable))
        image.path = executable;
    const listener *to = context;
    to->found(&image, to->context);
    return 0;
}

void vp_images_list(void (*found)(const vp_loaded_image *image, void *context), void *context) {
    dl_iterate_phdr(visit, &(listener){found, context});
}

static int read_changes(struct dl_phdr_info *module, size_t size, void *changes) {
    (void)size;
    *(uint64_t *)changes = module->dlpi_adds + module->dlpi_subs;
    return 1;
}

uint64_t vp_images_changes(void) {
    uint64_t changes = 0;
    dl_iterate_phdr(read_changes, &changes);
    return changes;
}

/* The .eh_frame_hdr is a sorted table, in the one encoding that linkers write. */
uintptr_t vp_image_function_start(vp_memory_reader *memory, const vp_loaded_image *image,
                                  uintptr_t address) {
    struct {
        uint8_t encodings[4];
        uint32_t frames, count;
    } header;
    if (!vp_memory_read(memory, image->starts, &header, sizeof header) ||
        memcmp(header.encodings, "\x01\x1b\x03\x3b", sizeof header.encodings) != 0)
        return 0;
    uintptr_t found = 0;
    for (size_t low = 0, high = header.count; low < high;) {
        size_t middle = (low + high) / 2;
        int32_t row[2]; /* the function, and its unwind entry */
        if (!vp_memory_read(memory, image->starts + sizeof header + middle * sizeof row, row,
                            sizeof row))
            return 0;
        if (image->starts + row[0] <= address) {
            found = image->starts + row[0];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}
