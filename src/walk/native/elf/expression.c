/* Runs in the signal handler. */
/* The straight-line part of DWARF expressions (DWARF 5, section 2.5): all that unwinding meets. */
#include "walk/native/elf/eh_frame.h"
#include "walk/native/registers.h"

enum {
    DEREF = 0x06,
    CONST1U = 0x08,
    CONST1S,
    CONST2U,
    CONSTS = 0x11,
    DUP,
    DROP,
    AND = 0x1a,
    MINUS = 0x1c,
    MUL = 0x1e,
    OR = 0x21,
    PLUS,
    PLUS_UCONST,
    SHL,
    SHR,
    GE = 0x2a,
    LT = 0x2d,
    LIT0 = 0x30,
    BREG0 = 0x70,
    DEPTH = 8,
    LONGEST = 256,
};

static bool combine(uint8_t code, uintptr_t *left, uintptr_t right) {
    switch (code) {
    case AND:
        *left &= right;
        return true;
    case OR:
        *left |= right;
        return true;
    case PLUS:
        *left += right;
        return true;
    case MINUS:
        *left -= right;
        return true;
    case MUL:
        *left *= right;
        return true;
    case SHL:
        *left = right < 64 ? *left << right : 0;
        return true;
    case SHR:
        *left = right < 64 ? *left >> right : 0;
        return true;
    case GE:
    case LT:
        *left = ((intptr_t)*left < (intptr_t)right) == (code == LT);
        return true;
    default:
        return code == DROP;
    }
}

bool vp_expression_evaluate(vp_reader *reader, const vp_cursor *cursor, uintptr_t *value) {
    static const uint8_t constants[] = {VP_U16, VP_S16, VP_U32,  VP_S32,
                                        VP_U64, VP_S64, VP_ULEB, VP_SLEB};
    uintptr_t stack[DEPTH] = {*value}, *top = stack;
    uint64_t length = vp_reader_number(reader, VP_ULEB);
    if (length > LONGEST)
        return false;
    for (uintptr_t end = reader->at + length; reader->at < end;) {
        uint8_t code = vp_reader_byte(reader);
        if (top == stack + DEPTH - 1)
            return false;
        if (code >= LIT0 && code < LIT0 + 32) {
            *++top = code - LIT0;
        } else if (code >= BREG0 && code < BREG0 + 32) {
            *++top = cursor->pc; /* where calls push, the return address's number is the pc's */
            if (!(VP_CALL_PUSHES != 0 && code - BREG0 == VP_RA) &&
                !vp_register_get(cursor, reader->memory, code - BREG0, top))
                return false;
            *top += vp_reader_number(reader, VP_SLEB);
        } else if (code == CONST1U || code == CONST1S) {
            uint8_t byte = vp_reader_byte(reader);
            *++top = code == CONST1S ? (uintptr_t)(int8_t)byte : byte;
        } else if (code >= CONST2U && code <= CONSTS) {
            *++top = vp_reader_number(reader, constants[code - CONST2U]);
        } else if (code == PLUS_UCONST) {
            *top += vp_reader_number(reader, VP_ULEB);
        } else if (code == DEREF) {
            if (!vp_read_word(reader->memory, *top, top))
                return false;
        } else if (code == DUP) {
            top[1] = top[0];
            top++;
        } else if (top == stack || !combine(code, top - 1, *top)) {
            return false;
        } else {
            top--;
        }
    }
    *value = *top;
    return !reader->failed;
}
