/* Runs while a thread is suspended. */
/* Follows x86-64 unwind data, as RtlVirtualUnwind does. That cannot be used: finding its entry
 * takes a lock, and it faults on a stack that is not what the data say. */
#include "walk/native/unwind.h"

#include "walk/native/cpu.h"
#include "walk/native/pe/format.h"
#include "walk/native/pe/images.h"
#include "walk/native/registers.h"

/* From the order of instructions, of unwind data and of a CONTEXT, to a cursor's. */
static const uint8_t NUMBERS[16] = {0, 2, 1, 3, VP_SP, VP_FP, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
enum { PRESERVED = 0xf078 }; /* rbx, rsi, rdi, rbp and r12 to r15 */

typedef enum {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME_POINTER,
    SAVE,
    SAVE_FAR,
    EPILOGUE,
    SPARE,
    SAVE_XMM,
    SAVE_XMM_FAR,
    MACHINE_FRAME
} operation;

void vp_cursor_from_signal(vp_cursor *cursor, const void *context) {
    const CONTEXT *saved = context;
    vp_cursor_begin(cursor, saved->Rip, saved->Rsp, true);
    for (size_t i = 0; i < VP_COUNT(NUMBERS); i++) {
        uintptr_t value;
        memcpy(&value, (const char *)saved + offsetof(CONTEXT, Rax) + i * sizeof value,
               sizeof value);
        vp_register_set(cursor, NUMBERS[i], value);
    }
}

VP_NOINLINE void vp_cursor_from_here(vp_cursor *cursor) {
    CONTEXT context;
    vp_place place;
    vp_memory_reader memory = {(uintptr_t)&context,
                               (uintptr_t)((const NT_TIB *)NtCurrentTeb())->StackBase};
    RtlCaptureContext(&context);
    vp_cursor_from_signal(cursor, &context);
    cursor->exact = false;
    vp_unwind_step(cursor, &memory, &place);
}

static vp_step return_from(vp_cursor *cursor, vp_memory_reader *memory, uintptr_t sp) {
    uintptr_t pc;
    if (sp < cursor->sp || !vp_read_word(memory, sp, &pc))
        return VP_STEP_LOST;
    uint32_t known = cursor->known & PRESERVED;
    vp_step step = vp_enter_caller(cursor, pc, sp + sizeof pc);
    cursor->known = known;
    return step;
}

/* NULL unless all of it is inside the image. */
static const vp_unwind_info *info_of(const vp_image *image, const RUNTIME_FUNCTION *function) {
    const vp_unwind_info *info = (const vp_unwind_info *)(image->file.bias + function->UnwindData);
    uint64_t start = function->UnwindData;
    return start % 4 == 0 && start + sizeof *info <= image->size &&
                   start + vp_unwind_info_size(info) + sizeof *function <= image->size
               ? info
               : NULL;
}

static const RUNTIME_FUNCTION *parent_of(const vp_unwind_info *info) {
    return (const RUNTIME_FUNCTION *)((const char *)info + vp_unwind_info_size(info));
}

/* A jump is a tail call if it lands where no frame has been built: on a function's start, or in
 * code that needs none. Otherwise it leads to another part of the same function. */
static bool is_tail_call(const vp_image *image, uintptr_t target) {
    uint32_t address = (uint32_t)(target - image->file.bias);
    const RUNTIME_FUNCTION *function =
        vp_function_at(image->functions, image->function_count, address);
    const vp_unwind_info *info = function ? info_of(image, function) : NULL;
    return !info || (address == function->BeginAddress && !vp_is_chained(info) &&
                     (info->prologue_size || !info->code_count));
}

static bool leaves_function(const vp_image *image, const uint8_t *code, uintptr_t address,
                            bool has_popped) {
    int32_t distance;
    memcpy(&distance, code + 1, sizeof distance);
    if (code[0] == 0xe9 || code[0] == 0xeb)
        return has_popped || is_tail_call(image, code[0] == 0xe9 ? address + 5 + distance
                                                                 : address + 2 + (int8_t)code[1]);
    /* Compilers mark an indirect jump that leaves with a REX.W prefix, unless it is to an import.
     */
    bool marked = (code[0] & 0xf8) == 0x48;
    const uint8_t *jump = code + ((code[0] & 0xf0) == 0x40);
    if (jump[0] == 0xff && (jump[1] & 0x38) == 0x20)
        return marked || has_popped || jump[1] == 0x25;
    return code[0] == 0xc3 || code[0] == 0xc2 || ((code[0] & 0xfe) == 0xf2 && code[1] == 0xc3);
}

/* Unwind data do not describe the pops and the return that end a function, once its locals are
 * freed. If that is where the cursor is, this carries them out. */
static bool finish_epilogue(const vp_image *image, vp_cursor *cursor, vp_memory_reader *memory,
                            uintptr_t *sp) {
    uint8_t code[40] = {0}, popped[16];
    size_t at = 0, count = 0;
    if (!vp_memory_read(memory, cursor->pc, code, sizeof code))
        vp_memory_read(memory, cursor->pc, code,
                       VP_MIN(sizeof code, VP_PAGE - cursor->pc % VP_PAGE));
    for (; count < sizeof popped; count++) {
        size_t prefixed = (code[at] & 0xf0) == 0x40;
        if ((code[at + prefixed] & 0xf8) != 0x58)
            break;
        popped[count] = (uint8_t)((code[at + prefixed] & 7) | (prefixed & code[at]) << 3);
        at += prefixed + 1;
    }
    if (!leaves_function(image, code + at, cursor->pc + at, count))
        return false;
    for (size_t i = 0; i < count; i++, *sp += sizeof *sp)
        vp_register_spill(cursor, NUMBERS[popped[i]], *sp);
    return true;
}

static size_t slots_of(uint16_t code) {
    static const uint8_t SLOTS[16] = {1, 2, 1, 1, 2, 3, 1, 3, 2, 3, 1, 1, 1, 1, 1, 1};
    operation kind = code >> 8 & 15;
    return SLOTS[kind] + (kind == ALLOCATE_LARGE && code >> 12);
}

/* Where the locals start, which saved registers are counted from. */
static bool find_frame(const vp_unwind_info *info, uint32_t done, const vp_cursor *cursor,
                       vp_memory_reader *memory, uintptr_t *frame) {
    bool has_pointer = info->frame_register_and_offset & 15;
    for (size_t i = 0; has_pointer && i < info->code_count; i += slots_of(info->codes[i]))
        if ((info->codes[i] >> 8 & 15) == SET_FRAME_POINTER && (info->codes[i] & 0xffU) > done)
            has_pointer = false;
    if (!has_pointer)
        return true;
    if (!vp_register_get(cursor, memory, NUMBERS[info->frame_register_and_offset & 15], frame))
        return false;
    *frame -= info->frame_register_and_offset & 0xf0;
    return true;
}

typedef enum { UNDONE, UNREADABLE, AT_MACHINE_FRAME } outcome;

/* Undoes the first `done` bytes of a prologue. */
static outcome undo_prologue(const vp_unwind_info *info, uint32_t done, vp_cursor *cursor,
                             vp_memory_reader *memory, uintptr_t *sp) {
    uintptr_t frame = *sp;
    if (!find_frame(info, done, cursor, memory, &frame))
        return UNREADABLE;
    for (size_t i = 0; i < info->code_count; i += slots_of(info->codes[i])) {
        const uint16_t *code = &info->codes[i];
        uintptr_t detail = *code >> 12, next = code[1], next_two = next | (uintptr_t)code[2] << 16;
        switch ((*code & 0xffU) > done ? SPARE : (operation)(*code >> 8 & 15)) {
        case PUSH:
            vp_register_spill(cursor, NUMBERS[detail], *sp);
            *sp += 8;
            break;
        case ALLOCATE_LARGE:
            *sp += detail ? next_two : next * 8;
            break;
        case ALLOCATE_SMALL:
            *sp += detail * 8 + 8;
            break;
        case SET_FRAME_POINTER:
            *sp = frame;
            break;
        case SAVE:
            vp_register_spill(cursor, NUMBERS[detail], frame + next * 8);
            break;
        case SAVE_FAR:
            vp_register_spill(cursor, NUMBERS[detail], frame + next_two);
            break;
        case MACHINE_FRAME:
            *sp += detail * 8;
            return AT_MACHINE_FRAME;
        default:
            break;
        }
    }
    return UNDONE;
}

/* What an exception or an APC leaves: the interrupted instruction, and later its stack pointer. */
static vp_step leave_machine_frame(vp_cursor *cursor, vp_memory_reader *memory, uintptr_t frame) {
    cursor->exact = true;
    return vp_read_word(memory, frame, &cursor->pc) && vp_read_word(memory, frame + 24, &cursor->sp)
               ? VP_STEP_CALLER
               : VP_STEP_LOST;
}

/* A function without an entry should neither call nor push. GCC's stack probe pushes two words. */
static vp_step leave_leaf(vp_cursor *cursor, vp_memory_reader *memory) {
    uintptr_t pc;
    for (uintptr_t sp = cursor->sp; cursor->exact && sp <= cursor->sp + 16; sp += 8)
        if (vp_read_word(memory, sp, &pc) && vp_cpu_follows_call(memory, pc))
            return return_from(cursor, memory, sp);
    return VP_STEP_LOST;
}

static vp_step step_in(const vp_image *image, uint32_t address, vp_cursor *cursor,
                       vp_memory_reader *memory) {
    const RUNTIME_FUNCTION *function =
        vp_function_at(image->functions, image->function_count, address);
    if (!function)
        return leave_leaf(cursor, memory);
    uintptr_t sp = cursor->sp;
    if (cursor->exact && finish_epilogue(image, cursor, memory, &sp))
        return return_from(cursor, memory, sp);
    uint32_t done = address + !cursor->exact - function->BeginAddress;
    for (int links = 0; links < VP_MOST_CHAINED; links++, done = UINT32_MAX) {
        const vp_unwind_info *info = info_of(image, function);
        outcome result = info ? undo_prologue(info, done, cursor, memory, &sp) : UNREADABLE;
        if (result != UNDONE)
            return result == UNREADABLE ? VP_STEP_LOST : leave_machine_frame(cursor, memory, sp);
        if (!vp_is_chained(info))
            return return_from(cursor, memory, sp);
        function = parent_of(info);
    }
    return VP_STEP_LOST;
}

vp_step vp_unwind_step(vp_cursor *cursor, vp_memory_reader *memory, vp_place *place) {
    vp_images_enter();
    const vp_image *image = vp_images_find(vp_cursor_address(cursor), place);
    vp_step step = image ? step_in(image, place->address, cursor, memory) : VP_STEP_NO_MODULE;
    vp_images_leave();
    return step;
}
