/* Runs in the signal handler. */
#include "walk/native/cpu.h"

#include "vmprof.h"

uint32_t vp_cpu_standard_frame(vp_memory_reader *memory, uintptr_t address) {
    uint32_t code = 0;
    vp_memory_read(memory, address, &code, sizeof code);
    switch (code) {
    case 0xd503245f: /* bti c */
    case 0xd503233f: /* paciasp */
    case 0xa9bf7bfd: /* stp x29, x30, [sp, -16]! */
    case 0xd50323bf: /* autiasp */
    case 0xd65f03c0: /* ret */
        return VMPROF_JIT_NO_FRAME;
    case 0x910003fd: /* mov x29, sp */
        return 16;
    default:
        return VMPROF_JIT_FRAME_POINTER;
    }
}

bool vp_cpu_follows_call(vp_memory_reader *memory, uintptr_t address) {
    uint32_t code; /* bl, or blr with or without authentication */
    return address % 4 == 0 && vp_memory_read(memory, address - 4, &code, sizeof code) &&
           ((code & 0xfc000000) == 0x94000000 || (code & 0xfefff000) == 0xd63f0000);
}

bool vp_cpu_begins_function(const uint8_t *code) {
    const uint32_t nop = 0xd503201f, ret = 0xd65f03c0;
    uint32_t before[VP_FUNCTION_ALIGNMENT / 4];
    memcpy(before, code - sizeof before, sizeof before);
    size_t last = VP_FUNCTION_ALIGNMENT / 4 - 1;
    while (last && (before[last] == nop || !before[last]))
        last--;
    return before[last] == ret;
}
