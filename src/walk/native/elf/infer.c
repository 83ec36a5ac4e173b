/* Runs in the signal handler. */
#include "walk/native/elf/infer.h"

#include "base/compiler.h"
#include "walk/native/cpu.h"
#include "walk/native/elf/instruction.h"
#include "walk/native/registers.h"

enum { PATHS = 4, LONGEST_PATH = 1024, LONGEST_FUNCTION = 1 << 17 };

static bool decode(vp_memory_reader *memory, uintptr_t pc, vp_instruction *instruction) {
    uint8_t code[VP_CODE_WINDOW] = {0};
    size_t size = sizeof code;
    if (!vp_memory_read(memory, pc, code, size)) { /* the code may end with its page */
        size = VP_MIN(size, VP_PAGE - pc % VP_PAGE);
        if (!vp_memory_read(memory, pc, code, size))
            return false;
    }
    return vp_cpu_decode(code, instruction) && instruction->length <= size;
}

/* A value in terms of the registers at the start of the path. */
enum { UNKNOWN, SUM, LOADED };
typedef struct {
    int32_t form : 3, base : 7, offset : 22; /* base + offset, or what is in memory there */
} value;

typedef struct {
    value registers[VP_CPU_REGISTERS];
    struct {
        value address, content;
    } stores[12];
    size_t store_count;
    bool overflowed;
    value at_call; /* the stack pointer at the latest call */
} state;

static bool equal(value a, value b) {
    return a.form == b.form && a.base == b.base && a.offset == b.offset;
}

static value add(value start, int32_t offset) {
    int64_t sum = (int64_t)start.offset + offset;
    if (start.form != SUM || sum < -(1 << 21) || sum >= 1 << 21)
        return offset ? (value){UNKNOWN} : start;
    return (value){SUM, start.base, (int32_t)sum};
}

static size_t find_store(const state *now, value address) {
    size_t i = 0;
    while (i < now->store_count && !equal(now->stores[i].address, address))
        i++;
    return i;
}

static value load(const state *now, value address) {
    if (address.form != SUM)
        return (value){UNKNOWN};
    size_t i = find_store(now, address);
    return i < now->store_count ? now->stores[i].content
                                : (value){LOADED, address.base, address.offset};
}

static void apply(state *now, const vp_effect *effect) {
    value *subject = &now->registers[effect->subject];
    value address = add(now->registers[effect->base], effect->offset);
    if (effect->kind != VP_EFFECT_STORE) {
        *subject = effect->kind == VP_EFFECT_SET ? address : load(now, address);
    } else if (address.form == SUM && effect->base == VP_SP) {
        size_t i = find_store(now, address);
        if (i == VP_COUNT(now->stores)) {
            now->overflowed = true;
            return;
        }
        now->store_count += i == now->store_count;
        now->stores[i].address = address;
        now->stores[i].content = *subject;
    }
}

/* The stack is aligned at every call, our caller's included. A path that breaks this has run on
 * past a call that never returns, into code with another frame. */
static bool pass_call(state *now, value sp) {
    value before = now->at_call;
    now->at_call = sp;
    return before.form != SUM || sp.form != SUM || before.base != sp.base ||
           (sp.offset - before.offset) % 16 == 0;
}

/* Turns the state at a return into a row. */
static bool conclude(state *now, vp_row *row) {
    value cfa = add(now->registers[VP_SP], VP_CALL_PUSHES);
    if (VP_CALL_PUSHES != 0)
        now->registers[VP_RA] = load(now, now->registers[VP_SP]);
    if (cfa.form != SUM || !pass_call(now, cfa))
        return false;
    *row = (vp_row){.cfa_register = (uint8_t)cfa.base, .cfa_offset = cfa.offset};
    for (size_t column = 0; column < VP_TRACKED; column++) {
        value found = now->registers[vp_tracked[column]];
        /* What lies below the stack pointer was stored on the way, perhaps without our note. */
        bool trusted = !now->overflowed || found.base != VP_SP || found.offset >= 0;
        if (found.form == LOADED && found.base == cfa.base && trusted) {
            row->recoveries[column] = VP_AT_OFFSET;
            row->operands[column] = found.offset - cfa.offset;
        } else if (!equal(found, (value){SUM, vp_tracked[column], 0})) {
            row->recoveries[column] = VP_UNDEFINED;
        }
    }
    return row->recoveries[VP_RA_COLUMN] != VP_UNDEFINED;
}

/* Every path to a return undoes the same frame, so any will do. Exits mostly lie ahead: the first
 * path takes each forward branch, the second none, and later ones toss a coin at every branch. */
static bool takes_branch(unsigned path, unsigned step, int32_t distance) {
    if (path < 2)
        return path == 0 && distance > 0;
    return (step * step + path) * 0x9e3779b1U >> 31;
}

/* With `by_jump`, a jump to a computed address is taken to leave the function. */
static bool follow_path(vp_memory_reader *memory, uintptr_t pc, bool after_call, unsigned path,
                        bool by_jump, vp_row *row, uintptr_t *end) {
    state now;
    now.store_count = 0;
    now.overflowed = false;
    for (int number = 0; number < VP_CPU_REGISTERS; number++)
        now.registers[number] = (value){SUM, number, 0};
    now.at_call = after_call ? now.registers[VP_SP] : (value){UNKNOWN};
    bool undisturbed = true;
    vp_instruction next;
    for (unsigned step = 0; step < LONGEST_PATH && decode(memory, pc, &next); step++) {
        /* Padding after a call shows that it never returns, and that another function follows. */
        if (next.flow == VP_FLOW_UNKNOWN || (next.flow == VP_FLOW_COMPUTED && !by_jump) ||
            (after_call && next.flow == VP_FLOW_PADDING))
            return false;
        if (undisturbed)
            *end = pc + next.length;
        after_call = next.flow == VP_FLOW_CALL;
        if (after_call && !pass_call(&now, now.registers[VP_SP]))
            return false;
        uint32_t clobbers = next.clobbers | (after_call ? VP_CALL_CLOBBERS : 0);
        for (size_t i = 0; i < next.effect_count; i++)
            apply(&now, &next.effects[i]);
        for (uint32_t left = clobbers; left; left &= left - 1)
            now.registers[__builtin_ctz(left)] = (value){UNKNOWN};
        if (next.flow == VP_FLOW_RETURN || next.flow == VP_FLOW_COMPUTED)
            return conclude(&now, row);
        bool jumps = next.flow == VP_FLOW_JUMP ||
                     (next.flow == VP_FLOW_BRANCH && takes_branch(path, step, next.distance));
        undisturbed &= !jumps && !clobbers && !next.effect_count;
        pc += jumps ? next.distance : next.length;
    }
    return false;
}

bool vp_infer_row(vp_memory_reader *memory, uintptr_t pc, bool after_call, vp_row *row,
                  uintptr_t *end) {
    for (unsigned path = 0; path < PATHS; path++)
        if (follow_path(memory, pc, after_call, path, false, row, end))
            return true;
    return false;
}

/* A computed jump may be a switch, with the frame still in place. Then the row would not lead to an
 * aligned stack and a return address. */
static bool leads_to_caller(vp_memory_reader *memory, const vp_cursor *cursor, const vp_row *row) {
    uintptr_t cfa, pc;
    if (!vp_register_get(cursor, memory, row->cfa_register, &cfa))
        return false;
    cfa += row->cfa_offset;
    bool found = row->recoveries[VP_RA_COLUMN] == VP_AT_OFFSET
                     ? vp_read_word(memory, cfa + row->operands[VP_RA_COLUMN], &pc)
                     : vp_register_get(cursor, memory, VP_RA, &pc);
    return found && cfa >= cursor->sp && cfa % 16 == 0 &&
           vp_cpu_follows_call(memory, vp_cpu_strip_signature(pc));
}

bool vp_infer_generated_row(vp_memory_reader *memory, const vp_cursor *cursor, vp_row *row) {
    uintptr_t end;
    for (unsigned path = 0; path < PATHS; path++)
        if (follow_path(memory, cursor->pc, !cursor->exact, path, true, row, &end) &&
            leads_to_caller(memory, cursor, row))
            return true;
    return false;
}

/* Compilers keep the stack pointer at one depth between a function's blocks, unless it calls alloca
 * or aligns its frame. One pass over the whole function finds that depth, or the exception. */
bool vp_infer_frame_depth(vp_memory_reader *memory, vp_span function, uintptr_t pc,
                          int32_t *depth) {
    enum { BEFORE_FRAME, IN_PROLOGUE, IN_BODY } stage = BEFORE_FRAME;
    int64_t now = 0, body = 0;
    bool found = false, leaving = false;
    vp_instruction next;
    if (function.end - function.start > LONGEST_FUNCTION)
        return false;
    for (uintptr_t at = function.start; at < function.end; at += next.length) {
        if (!decode(memory, at, &next) || next.clobbers >> VP_SP & 1)
            return false;
        for (const vp_effect *e = next.effects; e < next.effects + next.effect_count; e++) {
            if (e->kind == VP_EFFECT_STORE || (e->subject != VP_SP && e->subject != VP_FP))
                continue;
            if (e->subject == VP_FP) {
                leaving = stage != BEFORE_FRAME;
                if (stage == BEFORE_FRAME && e->kind == VP_EFFECT_SET && e->base == VP_SP) {
                    stage = IN_PROLOGUE;
                    now = body = e->offset;
                }
            } else if (e->kind != VP_EFFECT_SET || (e->base != VP_SP && e->base != VP_FP)) {
                return false;
            } else {
                now = (e->base == VP_SP ? now : 0) - e->offset;
                if (stage == IN_PROLOGUE) {
                    body = now;
                    stage = next.effect_count == 1 ? IN_BODY : stage; /* pushes precede locals */
                }
            }
        }
        if (stage == BEFORE_FRAME)
            continue;
        if (at + next.length == pc && !leaving && now >= body && now <= INT32_MAX) {
            *depth = (int32_t)now;
            found = true;
        }
        if (next.flow == VP_FLOW_NEXT || next.flow == VP_FLOW_PADDING)
            continue;
        stage = IN_BODY;
        if (next.flow == VP_FLOW_CALL)
            continue;
        if (now != body && !leaving && next.flow == VP_FLOW_BRANCH)
            return false;
        now = body;
        leaving = false;
    }
    return found;
}
