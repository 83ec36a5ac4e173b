/* Symbols in Windows's and macOS's modules have no sizes, and their variables are never copied. */
#include "walk/image.h"

size_t vp_loaded_image_symbol_size(const vp_loaded_image *image, vp_memory_reader *memory,
                                   const char *name) {
    (void)image, (void)memory, (void)name;
    return 0;
}

void vp_loaded_image_variables(const vp_loaded_image *image, vp_memory_reader *memory,
                               const char *const *names, uintptr_t *addresses, size_t count) {
    for (size_t i = 0; i < count; i++)
        addresses[i] = vp_loaded_image_symbol(image, memory, names[i]);
}
