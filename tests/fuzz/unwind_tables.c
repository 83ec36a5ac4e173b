/* A libFuzzer entry point. The input is .eh_frame_hdr and the .eh_frame after it; it is also read
 * as an expression and as machine code. */
#include <stdlib.h>
#include <sys/mman.h>

#include "walk/native/elf/infer.h"
#include "walk/native/registers.h"

/* How many look-ups gave a row, so that a driver can tell that it gets past the headers. */
size_t unwind_rows_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Tables hold 32-bit distances and counts, so a copy with nothing readable within that reach
     * keeps wild reads, which the memory allows, away from the sanitizer's own memory. */
    enum { ROOM = 1 << 16, CODE_SIZE = 0x1000, STRIDE = 61 };
    const size_t reach = (size_t)1 << 36;
    static uint8_t *copy;
    if (!copy) {
        copy = mmap(NULL, 2 * reach, PROT_NONE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
        if (copy == MAP_FAILED || mprotect(copy + reach, ROOM, PROT_READ | PROT_WRITE) != 0)
            abort();
        copy += reach;
    }
    if (!size || size > ROOM)
        return 0;
    uintptr_t start = (uintptr_t)memcpy(copy, data, size);
    vp_memory_reader memory = {0};
    /* An expression can name any address, and the sanitizer faults on a read of its own tables. */
    static uint8_t pages[VP_CACHED_PAGES][VP_PAGE];
    vp_memory_reader copying = {.copies = pages};
    vp_cursor cursor;
    vp_cursor_begin(&cursor, start, start, true);
    for (uintptr_t offset = 0; offset < CODE_SIZE; offset += STRIDE) {
        vp_reader reader = {&memory, start, start + size};
        uintptr_t address = start - offset, inside = start + offset % size, value = 0;
        vp_fde fde;
        vp_row row;
        vp_span span;
        if (vp_fde_find(&reader, start, address, &fde) && address < fde.end &&
            vp_fde_row(&reader, &fde, address, &row, &span)) {
            if (address < span.start || address >= span.end)
                abort();
            unwind_rows_found++;
        }
        reader = (vp_reader){&copying, start, start + size, inside};
        vp_expression_evaluate(&reader, &cursor, &value);
        if (offset % 8 == 0) {
            int32_t depth;
            vp_infer_row(&memory, inside, offset % 16, &row, &value);
            vp_infer_frame_depth(&memory, (vp_span){inside, start + size}, inside + 16, &depth);
        }
    }
    return 0;
}
