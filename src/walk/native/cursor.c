/* Runs in the signal handler. */
/* What a walk does without a module's unwind tables, and so in the same way on every system. */
#include "walk/native/unwind.h"

#include "vmprof.h"
#include "walk/native/cpu.h"
#include "walk/native/registers.h"

void vp_cursor_from_sleep(vp_cursor *cursor, uintptr_t pc, uintptr_t sp) {
    vp_cursor_begin(cursor, pc, sp, true);
}

size_t vp_cursor_preserved_registers(const vp_cursor *cursor, uintptr_t values[VP_REGISTERS]) {
    size_t count = 0;
    for (unsigned number = 0; number < VP_CPU_REGISTERS; number++)
        if ((cursor->known & ~(uint32_t)VP_CALL_CLOBBERS) >> number & 1)
            values[count++] = cursor->registers[number];
    return count;
}

bool vp_cursor_is_code(const vp_cursor *cursor, vp_memory_reader *memory) {
    return cursor->exact || vp_cpu_follows_call(memory, cursor->pc);
}

static vp_step leave_generated(vp_cursor *cursor, vp_memory_reader *memory, uintptr_t pc,
                               uintptr_t sp, const uintptr_t *fp) {
    if (!vp_cpu_follows_call(memory, vp_cpu_strip_signature(pc)))
        return VP_STEP_LOST;
    cursor->known = 0; /* it may have saved and changed any of the others */
    if (fp)
        vp_register_set(cursor, VP_FP, *fp);
    return vp_enter_caller(cursor, pc, sp);
}

static vp_step step_by_frame_record(vp_cursor *cursor, vp_memory_reader *memory) {
    uintptr_t fp, record[2]; /* the caller's frame pointer, and the return address */
    if (!vp_register_get(cursor, memory, VP_FP, &fp) || fp < cursor->sp ||
        !vp_memory_read(memory, fp, record, sizeof record))
        return VP_STEP_LOST;
    return leave_generated(cursor, memory, record[1], fp + sizeof record, &record[0]);
}

vp_step vp_unwind_step_generated(vp_cursor *cursor, vp_memory_reader *memory, uint32_t frame_size) {
    uintptr_t pc, fp = 0;
    bool knows_fp = vp_register_get(cursor, memory, VP_FP, &fp);
    if (frame_size == VMPROF_JIT_FRAME_POINTER && cursor->exact)
        frame_size = vp_cpu_standard_frame(memory, cursor->pc);
    if (frame_size == VMPROF_JIT_NO_FRAME)
        frame_size = VP_CALL_PUSHES;
    else if (frame_size == VMPROF_JIT_FRAME_POINTER)
        return step_by_frame_record(cursor, memory);
    uintptr_t sp = cursor->sp + frame_size;
    if (frame_size ? !vp_read_word(memory, sp - sizeof pc, &pc)
                   : !vp_register_get(cursor, memory, VP_RA, &pc))
        return VP_STEP_LOST;
    return leave_generated(cursor, memory, pc, sp, knows_fp ? &fp : NULL);
}
