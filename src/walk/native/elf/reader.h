/* Reads a module's unwind tables, which may be damaged or gone. All safe in a signal handler. */
#pragma once

#include "platform/memory.h"

typedef struct {
    vp_memory_reader *memory; /* may be NULL */
    uintptr_t low, high;      /* can be read in place; all else goes through the memory */
    uintptr_t at;
    bool failed;             /* stays set; a read that fails gives 0 */
    vp_memory_reader *cache; /* if there is one, the tables are read through it instead */
} vp_reader;

void vp_reader_copy_elsewhere(vp_reader *reader, void *into, size_t size);

static inline void vp_reader_copy(vp_reader *reader, void *into, size_t size) {
    if (reader->at >= reader->low && reader->at < reader->high && size <= reader->high - reader->at)
        memcpy(into, (const void *)reader->at, size);
    else
        vp_reader_copy_elsewhere(reader, into, size);
    reader->at += size;
}

static inline uint8_t vp_reader_byte(vp_reader *reader) {
    uint8_t byte;
    vp_reader_copy(reader, &byte, sizeof byte);
    return byte;
}

/* The formats of DWARF's pointer encodings. */
enum {
    VP_WORD = 0x00,
    VP_ULEB = 0x01,
    VP_U16 = 0x02,
    VP_U32 = 0x03,
    VP_U64 = 0x04,
    VP_SLEB = 0x09,
    VP_S16 = 0x0a,
    VP_S32 = 0x0b,
    VP_S64 = 0x0c,
};

/* Signed numbers come sign-extended. */
uint64_t vp_reader_number(vp_reader *reader, unsigned format);
