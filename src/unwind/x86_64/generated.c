/* Runs in the signal handler. */
#include "unwind/elf/cpu.h"

#include "vmprof.h"

uint32_t vp_cpu_standard_frame(vp_view *view, uintptr_t address) {
    enum { PUSH_RBP = 0x55, RET = 0xc3, RET_AND_POP = 0xc2 };
    uint8_t code[4] = {0};
    if (!vp_view_read(view, address, code, sizeof code))
        vp_view_read(view, address, code, 1); /* the last instruction of a mapping */
    if (code[0] == PUSH_RBP || code[0] == RET || code[0] == RET_AND_POP ||
        !memcmp(code, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
        return VMPROF_JIT_NO_FRAME;
    if (!memcmp(code, "\x48\x89\xe5", 3) || !memcmp(code, "\x48\x8b\xec", 3)) /* mov rbp, rsp */
        return 16;
    return VMPROF_JIT_FRAME_POINTER;
}
