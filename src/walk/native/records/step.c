/* Runs in the signal handler. */
/* Walks the chain of frame records, which macOS requires of all code and FreeBSD keeps in its own.
 */
#include "vmprof.h"
#include "walk/native/cpu.h"
#include "walk/native/elf/infer.h"
#include "walk/native/records/table.h"
#include "walk/native/registers.h"

vp_module_record vp_module_records[VP_MAX_MODULES];
atomic_uint vp_module_count;

static bool place_in(uint32_t module, uintptr_t address, vp_place *place) {
    const vp_module_record *record = &vp_module_records[module];
    if (!atomic_load(&record->live) || address < record->image.low || address >= record->image.high)
        return false;
    *place = (vp_place){module, (uint32_t)(address - record->image.bias)};
    return true;
}

bool vp_modules_find(uintptr_t address, vp_place *place) {
    for (uint32_t module = atomic_load(&vp_module_count); module; module--)
        if (place_in(module, address, place))
            return true;
    return false;
}

/* No other process is read on this system. */
bool vp_modules_find_in(vp_memory_reader *memory, uintptr_t address, vp_place *place) {
    (void)memory;
    return vp_modules_find(address, place);
}

static bool restore(const vp_cursor *cursor, vp_memory_reader *memory, const vp_row *row,
                    uintptr_t cfa, unsigned number, uintptr_t *value) {
    size_t column = 0;
    while (vp_tracked[column] != number)
        column++;
    if (row->recoveries[column] == VP_AT_OFFSET)
        return vp_read_word(memory, cfa + row->operands[column], value);
    return row->recoveries[column] == VP_SAME && vp_register_get(cursor, memory, number, value);
}

/* The function that was interrupted may have no record, or none yet, and the chain would then skip
 * its caller. Its code tells where the return address is. */
static bool step_by_code(vp_cursor *cursor, vp_memory_reader *memory) {
    vp_row row;
    uintptr_t end, cfa, pc, fp;
    if (!vp_infer_row(memory, cursor->pc, false, &row, &end) ||
        !vp_register_get(cursor, memory, row.cfa_register, &cfa))
        return false;
    cfa += row.cfa_offset;
    if (cfa < cursor->sp || !restore(cursor, memory, &row, cfa, VP_RA, &pc) ||
        !restore(cursor, memory, &row, cfa, VP_FP, &fp) ||
        !vp_cpu_follows_call(memory, vp_cpu_strip_signature(pc)))
        return false;
    cursor->known = 0;
    vp_register_set(cursor, VP_FP, fp);
    vp_enter_caller(cursor, pc, cfa);
    return true;
}

vp_step vp_unwind_step(vp_cursor *cursor, vp_memory_reader *memory, vp_place *place) {
    uintptr_t address = vp_cursor_address(cursor), fp, record[2];
    if (!place_in(cursor->checked[0], address, place) && !vp_modules_find(address, place))
        return VP_STEP_NO_MODULE;
    cursor->checked[0] = (uint16_t)place->module;
    if (cursor->exact && step_by_code(cursor, memory))
        return VP_STEP_CALLER;
    if (vp_register_get(cursor, memory, VP_FP, &fp) &&
        (!fp || (vp_memory_read(memory, fp, record, sizeof record) && !record[0] && !record[1])))
        return VP_STEP_ROOT;
    return vp_unwind_step_generated(cursor, memory, VMPROF_JIT_FRAME_POINTER);
}
