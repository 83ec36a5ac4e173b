/* Runs in the signal handler. */
#include "walk/native/cpu.h"
#include "walk/native/elf/eh_frame.h"
#include "walk/native/elf/gdb_jit.h"
#include "walk/native/registers.h"
#include "walk/walk.h"

static bool keeps_frame_pointers(const vp_walk *walk) {
    return walk->setup.jit_hints && walk->setup.jit_hints->keeps_frame_pointers;
}

/* An interpreter may push an address and jump, so no call need precede a return address here. */
vp_step vp_walk_frame_pointer(vp_walk *walk, vp_cursor *cursor) {
    vp_memory_reader *memory = &walk->memory;
    uintptr_t fp, record[2]; /* the caller's frame pointer, and the return address */
    if (!keeps_frame_pointers(walk))
        return VP_STEP_LOST;
    if (cursor->exact && vp_cpu_standard_frame(memory, cursor->pc) != VMPROF_JIT_FRAME_POINTER)
        return vp_unwind_step_generated(cursor, memory, VMPROF_JIT_FRAME_POINTER);
    uint8_t code;
    if (!vp_register_get(cursor, memory, VP_FP, &fp) || fp < cursor->sp || fp % sizeof fp ||
        !vp_memory_read(memory, fp, record, sizeof record) ||
        !vp_memory_read(memory, vp_cpu_strip_signature(record[1]), &code, sizeof code))
        return VP_STEP_LOST;
    cursor->known = 0;
    vp_register_set(cursor, VP_FP, record[0]);
    return vp_enter_caller(cursor, record[1], fp + sizeof record);
}

/* A function is described by its symbol alone, so that is its key, whatever its address. */
static vmprof_code describe(vp_walk *walk, const char *symbol) {
    enum { NO_ADDRESS = 5, KEY_BITS = 3 }; /* low bits that no VM's object or key has */
    static const vp_walker_methods none;
    static vp_walker jit = {&none, "jit"};
    uint64_t hash = 0;
    for (const char *letter = symbol; *letter; letter++)
        hash = vp_hash(hash + (uint8_t)*letter);
    const void *key = (const void *)(uintptr_t)(hash << KEY_BITS | NO_ADDRESS);
    vmprof_code code = vmprof_walk_find_code(&walk->given, key);
    if (code)
        return code;
    vp_walker *interrupted = walk->walker;
    walk->walker = &jit;
    code = vmprof_walk_describe_code(&walk->given, key, &(vmprof_code_info){.name = symbol});
    walk->walker = interrupted;
    return code;
}

vp_step vp_walk_generated(vp_walk *walk, vp_cursor *cursor, vp_raw_frame *frame) {
    const vp_jit_hints *hints = walk->setup.jit_hints;
    uintptr_t address = vp_cursor_address(cursor);
    if (!keeps_frame_pointers(walk) && !vp_cursor_is_code(cursor, &walk->memory))
        return VP_STEP_NO_MODULE;
    const vp_gdb_function *function = hints && hints->descriptors[0] && walk->setup.codes
                                          ? vp_gdb_find(&walk->gdb, &walk->memory, hints, address)
                                          : NULL;
    vmprof_code code = function ? describe(walk, walk->gdb.name) : 0;
    *frame = code ? vp_raw(VP_RAW_JIT, code, 0) : vp_raw_address(address);
    uintptr_t fde = function ? function->fde : 0;
    if (!fde && keeps_frame_pointers(walk))
        return vp_walk_frame_pointer(walk, cursor);
    return vp_unwind_step_outside_modules(cursor, &walk->memory, fde);
}
