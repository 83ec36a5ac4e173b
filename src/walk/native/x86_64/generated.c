/* Runs in the signal handler. */
#include "walk/native/cpu.h"

#include "vmprof.h"

uint32_t vp_cpu_standard_frame(vp_memory_reader *memory, uintptr_t address) {
    enum { PUSH_RBP = 0x55, RET = 0xc3, RET_AND_POP = 0xc2 };
    uint8_t code[4] = {0};
    if (!vp_memory_read(memory, address, code, sizeof code))
        vp_memory_read(memory, address, code, 1); /* the last instruction of a mapping */
    if (code[0] == PUSH_RBP || code[0] == RET || code[0] == RET_AND_POP ||
        !memcmp(code, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
        return VMPROF_JIT_NO_FRAME;
    if (!memcmp(code, "\x48\x89\xe5", 3) || !memcmp(code, "\x48\x8b\xec", 3)) /* mov rbp, rsp */
        return 16;
    return VMPROF_JIT_FRAME_POINTER;
}

bool vp_cpu_follows_call(vp_memory_reader *memory, uintptr_t address) {
    uint8_t code[8] = {0};
    const uint8_t *end = code + 7;
    size_t in_page = address % VP_PAGE; /* the code may begin with its mapping */
    if (!vp_memory_read(memory, address - 7, code, 7) &&
        !(in_page < 7 && vp_memory_read(memory, address - in_page, code + 7 - in_page, in_page)))
        return false;
    if (end[-5] == 0xe8)
        return true;
    for (int length = 2; length <= 7; length++) {
        const uint8_t *call = end - length;
        if (call[0] != 0xff || (call[1] >> 3 & 7) != 2)
            continue;
        int mode = call[1] >> 6, indexed = mode != 3 && (call[1] & 7) == 4;
        bool absolute = mode == 0 && (call[1 + indexed] & 7) == 5;
        if (length == 2 + indexed + (mode == 1) + (mode == 2 || absolute ? 4 : 0))
            return true;
    }
    return false;
}

bool vp_cpu_begins_function(const uint8_t *code) {
    enum { RET = 0xc3, TRAP = 0xcc };
    static const char PADDING[] = "\x90\x66\x2e\x0f\x1f\x40\x44\x80\x84"; /* and its NUL */
    if (!memcmp(code, "\xf3\x0f\x1e\xfa", 4) || code[-1] == TRAP)         /* endbr64 */
        return code[0] != TRAP;
    const uint8_t *last = code - 1;
    while (last > code - VP_FUNCTION_ALIGNMENT && memchr(PADDING, *last, sizeof PADDING))
        last--;
    return *last == RET;
}
