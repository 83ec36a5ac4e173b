/* A harness's input, as the memory of another process. */
#pragma once

#include "base/compiler.h"
#include "platform/memory.h"

typedef struct {
    vp_memory_source source;
    uintptr_t base;
    const uint8_t *data;
    size_t size;
} input_memory;

/* Its last page is filled up with zeros. */
static inline bool copy_input(vp_memory_source *source, void *into, uintptr_t address,
                              size_t size) {
    const input_memory *self = (input_memory *)source;
    size_t offset = address - self->base;
    if (offset >= self->size)
        return false;
    memset(into, 0, size);
    memcpy(into, self->data + offset, VP_MIN(size, self->size - offset));
    return true;
}
