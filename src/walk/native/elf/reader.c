/* Runs in the signal handler. */
#include "walk/native/elf/reader.h"

void vp_reader_copy_elsewhere(vp_reader *reader, void *into, size_t size) {
    vp_memory_reader *memory = reader->cache ? reader->cache : reader->memory;
    if (reader->failed || !memory || !vp_memory_read_pages(memory, reader->at, into, size)) {
        memset(into, 0, size);
        reader->failed = true;
    } else if (!reader->memory->copies) { /* the page is now proved */
        reader->low = reader->at - reader->at % VP_PAGE;
        reader->high = reader->low + VP_PAGE;
    }
}

static uint64_t read_leb(vp_reader *reader, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = vp_reader_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | ~0x7fULL << shift : value;
    }
    reader->failed = true;
    return 0;
}

uint64_t vp_reader_number(vp_reader *reader, unsigned format) {
    uint16_t half;
    uint32_t word;
    uint64_t wide;
    switch (format) {
    case VP_ULEB:
    case VP_SLEB:
        return read_leb(reader, format == VP_SLEB);
    case VP_U16:
    case VP_S16:
        vp_reader_copy(reader, &half, sizeof half);
        return format == VP_S16 ? (uint64_t)(int16_t)half : half;
    case VP_U32:
    case VP_S32:
        vp_reader_copy(reader, &word, sizeof word);
        return format == VP_S32 ? (uint64_t)(int32_t)word : word;
    case VP_WORD:
    case VP_U64:
    case VP_S64:
        vp_reader_copy(reader, &wide, sizeof wide);
        return wide;
    default:
        reader->failed = true;
        return 0;
    }
}
