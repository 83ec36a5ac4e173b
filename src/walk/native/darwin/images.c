#include "walk/native/records/images.h"

#include <limits.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/compiler.h"

static _Atomic uint64_t changes;

static void count_change(const struct mach_header *header, intptr_t slide) {
    (void)header, (void)slide;
    atomic_fetch_add(&changes, 1);
}

static void follow_loader(void) {
    _dyld_register_func_for_add_image(count_change);
    _dyld_register_func_for_remove_image(count_change);
}

uint64_t vp_images_changes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_loader);
    return atomic_load(&changes);
}

/* Through copies, since another thread may unload it meanwhile. Its code follows its header. */
static bool describe(uintptr_t start, vp_loaded_image *image) {
    struct mach_header_64 header;
    if (!vp_memory_copy(&header, start, sizeof header) || header.magic != MH_MAGIC_64)
        return false;
    union {
        struct load_command any;
        struct segment_command_64 segment;
        struct linkedit_data_command data;
    } command;
    struct segment_command_64 text = {0}, tables = {0};
    struct linkedit_data_command starts = {0};
    for (uintptr_t at = start + sizeof header; header.ncmds--; at += command.any.cmdsize) {
        if (!vp_memory_copy(&command, at, sizeof command))
            return false;
        if (command.any.cmd == LC_FUNCTION_STARTS)
            starts = command.data;
        else if (command.any.cmd == LC_SEGMENT_64 && !strcmp(command.segment.segname, SEG_TEXT))
            text = command.segment;
        else if (command.any.cmd == LC_SEGMENT_64 && !strcmp(command.segment.segname, SEG_LINKEDIT))
            tables = command.segment;
    }
    *image = (vp_loaded_image){
        start, start + text.vmsize, start,
        start - text.vmaddr + tables.vmaddr - tables.fileoff + starts.dataoff, starts.datasize};
    return true;
}

static bool copy_path(char path[PATH_MAX], uintptr_t from) {
    for (size_t done = 0, part; done < PATH_MAX; done += part) {
        part = VP_MIN(VP_PAGE - (from + done) % VP_PAGE, PATH_MAX - done);
        if (!vp_memory_copy(path + done, from + done, part))
            return false;
        if (memchr(path + done, 0, part))
            return true;
    }
    return false;
}

void vp_images_list(void (*found)(const vp_loaded_image *image, void *context), void *context) {
    for (uint32_t i = 0; i < _dyld_image_count(); i++) {
        const struct mach_header *header = _dyld_get_image_header(i);
        vp_loaded_image image;
        char path[PATH_MAX];
        if (describe((uintptr_t)header, &image) &&
            copy_path(path, (uintptr_t)_dyld_get_image_name(i)) &&
            header == _dyld_get_image_header(i)) {
            image.path = path;
            found(&image, context);
        }
    }
}

/* The table has each function's distance from the one before, as ULEB128. */
uintptr_t vp_image_function_start(vp_memory_reader *memory, const vp_loaded_image *image,
                                  uintptr_t address) {
    uintptr_t found = 0, next = image->low;
    uint8_t byte;
    for (size_t at = 0, shift = 0; at < image->starts_size && shift < 64 &&
                                   vp_memory_read(memory, image->starts + at, &byte, 1);
         at++) {
        next += (uintptr_t)(byte & 0x7f) << shift;
        shift = byte & 0x80 ? shift + 7 : 0;
        if (next > address)
            break;
        found = shift ? found : next;
    }
    return found;
}
