/* What each system's loader knows of the executable and libraries. Not for a signal handler. */
#pragma once

#include "platform/memory.h"

typedef struct {
    uintptr_t low, high, bias;
    uintptr_t starts, starts_size; /* its table of where functions start */
    const char *path;
} vp_loaded_image;

/* Grows when one is loaded or unloaded. */
uint64_t vp_images_changes(void);
void vp_images_list(void (*found)(const vp_loaded_image *image, void *context), void *context);
/* The last function to start at or before `address`; 0 if unknown. */
uintptr_t vp_image_function_start(vp_memory_reader *memory, const vp_loaded_image *image,
                                  uintptr_t address);
