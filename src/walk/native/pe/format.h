/* The parts of a PE file that both the walk and the naming read. */
#pragma once

#include <stdio.h>

#include "platform/windows/win32.h"

typedef struct {
    uint8_t version_and_flags, prologue_size, code_count, frame_register_and_offset;
    uint16_t codes[];
} vp_unwind_info;

enum { VP_MOST_CHAINED = 32 };

/* Whether it describes a part of a function, and the rest of the frame is another entry's. */
static inline bool vp_is_chained(const vp_unwind_info *info) {
    return info->version_and_flags >> 3 & UNW_FLAG_CHAININFO;
}

/* Also where that other entry is. */
static inline size_t vp_unwind_info_size(const vp_unwind_info *info) {
    return sizeof *info + (info->code_count + 1U) / 2 * sizeof(uint32_t);
}

static inline const RUNTIME_FUNCTION *vp_function_at(const RUNTIME_FUNCTION *functions,
                                                     uint32_t count, uint32_t address) {
    for (uint32_t low = 0, high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (address < functions[middle].BeginAddress)
            high = middle;
        else if (address >= functions[middle].EndAddress)
            low = middle + 1;
        else
            return &functions[middle];
    }
    return NULL;
}

enum { VP_BUILD_ID_SIZE = 17 };

/* The time stamp and size, by which symbol servers too know an image. */
static inline void vp_build_id(const IMAGE_NT_HEADERS *headers, char id[VP_BUILD_ID_SIZE]) {
    snprintf(id, VP_BUILD_ID_SIZE, "%08lx%08lx", headers->FileHeader.TimeDateStamp,
             headers->OptionalHeader.SizeOfImage);
}
