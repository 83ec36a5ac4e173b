/* A libFuzzer entry point. A checksum stops accidents only, so this gets behind it: the input is
 * the expanded payloads of our format, with the chunks' magic between them. */
#include <zlib.h>

#include "formats/vmprof/layout.h"
#include "loading.h"

static void put_little(uint8_t *at, uint64_t value, int size) {
    for (int i = 0; i < size; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

static void add_chunk(vp_buffer *file, const uint8_t *payload, size_t size) {
    enum { STORED_BLOCK = 5 };
    uint8_t head[VP_CHUNK_HEADER + STORED_BLOCK] = VP_CHUNK_MAGIC;
    head[VP_AT_VERSION] = VP_FORMAT_VERSION;
    head[VP_AT_KIND] = VP_CHUNK_RECORDS;
    put_little(head + VP_AT_STORED, STORED_BLOCK + size, 3);
    put_little(head + VP_AT_EXPANDED, size, 3);
    put_little(head + VP_CHUNK_HEADER, 1 | size << 8 | ~size << 24, STORED_BLOCK);
    uLong sum = crc32(0, head + VP_AT_KIND, sizeof head - VP_AT_KIND);
    put_little(head + VP_AT_CHECKSUM, crc32(sum, payload, (uInt)size), 4);
    vp_buffer_add(file, head, sizeof head);
    vp_buffer_add(file, payload, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t magic = sizeof VP_CHUNK_MAGIC - 1;
    vp_buffer file = {0};
    if (!size || size > UINT16_MAX)
        return 0;
    for (size_t at = 0, length; at < size; at += length + magic) {
        for (length = 0; at + length < size; length++)
            if (size - at - length >= magic && !memcmp(data + at + length, VP_CHUNK_MAGIC, magic))
                break;
        add_chunk(&file, data + at, length);
    }
    check_input(file.bytes, file.size);
    vp_buffer_free(&file);
    return 0;
}
