/* Runs in the signal handler. */
#include "walk/native/elf/fixup.h"

/* Linkers write tables for the PLT here, and the loader's are right. */
void vp_cpu_fix_row(vp_memory_reader *memory, uintptr_t pc, bool inferred, vp_row *row) {
    (void)memory, (void)pc, (void)inferred, (void)row;
}

uintptr_t vp_cpu_callee(vp_memory_reader *memory, uintptr_t address, bool *indirect) {
    uint8_t code[6];
    int32_t distance;
    if (!vp_memory_read(memory, address - sizeof code, code, sizeof code))
        return 0;
    memcpy(&distance, code + 2, sizeof distance);
    *indirect = code[0] == 0xff && code[1] == 0x15;
    return *indirect || code[1] == 0xe8 ? address + (uintptr_t)(intptr_t)distance : 0;
}
