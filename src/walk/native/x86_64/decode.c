/* Runs in the signal handler. */
/* Decodes x86-64 as far as following a stack frame needs (Intel SDM volume 2, appendix A). */
#include "walk/native/elf/instruction.h"

#include <string.h>

/* One letter an opcode, for its operands and the integer register that it writes.
 *   .  no operand          b  a byte            z  a word or doubleword   w  a word
 *   v  as wide as a register                    o  an address             x  not known
 * With a ModRM byte:       m  writes none       i  the same, then a byte
 *   r  writes `reg`        R  then a byte       S  then a word or doubleword
 *   e  writes `r/m`        E  then a byte       F  then a word or doubleword
 *   2  writes both */
static const char plain_opcodes[] = "eerrbzxxeerrbzxx"
                                    "eerrbzxxeerrbzxx"
                                    "eerrbzxxeerrbzxx"
                                    "eerrbzxxmmmmbzxx"
                                    "xxxxxxxxxxxxxxxx"
                                    "................"
                                    "xxxrxxxxzSbR...."
                                    "bbbbbbbbbbbbbbbb"
                                    "EFxEmm22eerrerme"
                                    "..........x....."
                                    "oooo....bz......"
                                    "bbbbbbbbvvvvvvvv"
                                    "EEw.xxEFx.xx.bxx"
                                    "eeeexxx.mmmmmmmm"
                                    "bbbbbbbbzzxb...."
                                    "x.xx..ee......ee";
static const char escaped_opcodes[] = "mmrrx.xxxxx.xmxx"
                                      "mmmmmmmmmmmmmmmm"
                                      "xxxxxxxxmmmmrrmm"
                                      "x.x.xxxxxxxxxxxx"
                                      "rrrrrrrrrrrrrrrr"
                                      "rmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "iiiimmm.mmmmmmem"
                                      "zzzzzzzzzzzzzzzz"
                                      "eeeeeeeeeeeeeeee"
                                      "xx.mEexxxxxeEemr"
                                      "eererrrrrmEerrrr"
                                      "22imiRie........"
                                      "mmmmmmmrmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm";

/* From the numbers in instructions to DWARF's. */
static const uint8_t dwarf[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
enum { RAX = 1 << 0, RDX = 1 << 1, RCX = 1 << 2, RBX = 1 << 3, RSI = 1 << 4, RDI = 1 << 5 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, NO_BASE = 0xff };

typedef struct {
    const uint8_t *next;
    uint8_t map, opcode, rex, prefix; /* `prefix` is the last of 66, f2 and f3 */
    bool narrow, vector;
    uint8_t extra; /* the register that a VEX prefix names */
    uint8_t digit, reg, rm;
    bool direct, relative; /* `rm` is a register; the operand is relative to the pc */
    uint8_t base;          /* of a plain base + displacement, or NO_BASE */
    int32_t displacement, immediate;
} parts;

static int32_t take(parts *p, int size) {
    int32_t number = 0;
    if (size == 1)
        number = *p->next - (*p->next & 0x80) * 2;
    else if (size == 4)
        memcpy(&number, p->next, sizeof number);
    p->next += size;
    return number;
}

static void read_opcode(parts *p) {
    for (const uint8_t *limit = p->next + 14; p->next < limit; p->next++) {
        uint8_t byte = *p->next;
        if (byte == 0x66 || byte == 0xf2 || byte == 0xf3)
            p->prefix = byte;
        else if ((byte & 0xe7) != 0x26 && (byte & 0xfc) != 0x64 && byte != 0xf0)
            break;
        p->narrow |= byte == 0x66;
    }
    if ((*p->next & 0xf0) == 0x40)
        p->rex = *p->next++;
    uint8_t first = *p->next;
    if (first == 0xc4 || first == 0xc5 || first == 0x62) {
        static const uint8_t prefixes[] = {0, 0x66, 0xf3, 0xf2};
        uint8_t head = p->next[1], tail = p->next[first == 0xc5 ? 1 : 2];
        p->vector = true;
        p->rex = (uint8_t)~head >> 5 & (first == 0xc5 ? REX_R : 7);
        p->map = first == 0xc5 ? 1 : head & 7;
        p->prefix = prefixes[tail & 3];
        p->extra = dwarf[(uint8_t)~tail >> 3 & 15];
        p->next += first == 0xc5 ? 2 : first == 0xc4 ? 3 : 4;
    } else if (first == 0x0f) {
        p->map = p->next[1] == 0x38 ? 2 : p->next[1] == 0x3a ? 3 : 1;
        p->next += p->map == 1 ? 1 : 2;
    }
    p->opcode = *p->next++;
}

static char shape_of(const parts *p) {
    uint8_t opcode = p->opcode;
    switch (p->map) {
    case 0:
        return p->vector ? 'x' : plain_opcodes[opcode];
    case 1:
        if (p->vector && ((opcode & 0xf0) == 0x40 || (opcode & 0xf0) == 0x90)) /* mask registers */
            return opcode == 0x93 ? 'r' : 'm';
        if ((opcode == 0x7e && p->prefix == 0xf3) || ((opcode & 0xfe) == 0x2c && p->prefix < 0xf2))
            return 'm';
        return escaped_opcodes[opcode];
    case 3:
        return opcode == 0xf0 ? 'R' : (opcode & 0xfc) == 0x14 ? 'E' : 'i';
    default:
        return p->map == 2 && opcode >= 0xf0 && !(p->vector && opcode == 0xf3) ? 'r' : 'm';
    }
}

static void read_operand(parts *p) {
    uint8_t byte = *p->next++, mode = byte >> 6, low = byte & 7;
    bool indexed = false;
    p->digit = byte >> 3 & 7;
    p->reg = dwarf[p->digit | (p->rex & REX_R ? 8 : 0)];
    p->direct = mode == 3;
    p->relative = mode == 0 && low == 5;
    if (!p->direct && low == 4) {
        indexed = (*p->next >> 3 & 7) != 4 || p->rex & REX_X;
        low = *p->next++ & 7;
    }
    bool absolute = mode == 0 && low == 5;
    p->rm = dwarf[low | (p->rex & REX_B ? 8 : 0)];
    p->base = p->direct || indexed || absolute ? NO_BASE : p->rm;
    p->displacement = take(p, mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

/* Reads the operands, and returns the registers that they have written. */
static uint32_t read_operands(parts *p, char shape) {
    int full = p->narrow && !(p->rex & REX_W) ? 2 : 4;
    switch (shape) {
    case '.':
        return 0;
    case 'b':
    case 'w':
    case 'z':
        p->immediate = take(p, shape == 'b' ? 1 : shape == 'w' ? 2 : full);
        return 0;
    case 'o':
    case 'v':
        take(p, shape == 'o' || p->rex & REX_W ? 8 : full);
        return 0;
    default:
        break;
    }
    read_operand(p);
    bool is_test = !p->map && (p->opcode & 0xfe) == 0xf6 && p->digit < 2;
    if (shape == 'i' || shape == 'R' || shape == 'E' || (is_test && p->opcode == 0xf6))
        p->immediate = take(p, 1);
    else if (shape == 'S' || shape == 'F' || is_test)
        p->immediate = take(p, full);
    uint32_t reg = 1U << p->reg, rm = p->direct ? 1U << p->rm : 0;
    if (is_test || (!p->map && (p->opcode & 0xfc) == 0x80 && p->digit == 7) || /* cmp */
        (p->map == 1 && p->opcode == 0xba && p->digit == 4))                   /* bt */
        return 0;
    if (shape == 'r' || shape == 'R' || shape == 'S')
        return reg;
    return shape == '2' ? reg | rm : shape == 'e' || shape == 'E' || shape == 'F' ? rm : 0;
}

static bool works_on_bytes(const parts *p) {
    uint8_t opcode = p->opcode;
    if (p->map)
        return p->map == 1 && !p->vector && (opcode & 0xf0) == 0x90;
    return (opcode & 0xf8) == 0xb0 ||
           (!(opcode & 1) &&
            (opcode < 0x40 || (opcode >= 0x80 && opcode <= 0x8a) || opcode >= 0xc0));
}

static void move_stack(vp_instruction *out, int32_t distance) {
    vp_instruction_add(out, VP_EFFECT_SET, VP_SP, VP_SP, distance);
}

static void pop(vp_instruction *out, unsigned number) {
    vp_instruction_add(out, VP_EFFECT_LOAD, number, VP_SP, 0);
    if (number != VP_SP)
        move_stack(out, 8);
}

/* Replaces "changes this register" with how, for the moves and sums that frames are made of. */
static void describe_move(const parts *p, vp_instruction *out) {
    bool to_reg = p->opcode == 0x8b;
    if ((to_reg || p->opcode == 0x89) && p->direct)
        vp_instruction_add(out, VP_EFFECT_SET, to_reg ? p->reg : p->rm, to_reg ? p->rm : p->reg, 0);
    else if ((to_reg || p->opcode == 0x89) && p->base != NO_BASE)
        vp_instruction_add(out, to_reg ? VP_EFFECT_LOAD : VP_EFFECT_STORE, p->reg, p->base,
                           p->displacement);
    else if (p->opcode == 0x8d && p->base != NO_BASE)
        vp_instruction_add(out, VP_EFFECT_SET, p->reg, p->base, p->displacement);
    else if ((p->opcode | 2) == 0x83 && p->direct && (p->digit == 0 || p->digit == 5) &&
             p->immediate != INT32_MIN)
        vp_instruction_add(out, VP_EFFECT_SET, p->rm, p->rm,
                           p->digit ? -p->immediate : p->immediate);
    else
        return;
    out->clobbers = 0;
}

static void describe_indirect(const parts *p, vp_instruction *out) {
    out->clobbers = 0;
    if (p->digit == 2) {
        out->flow = VP_FLOW_CALL;
    } else if (p->digit != 6) {
        out->flow = p->digit != 4 ? VP_FLOW_UNKNOWN
                    : p->relative ? VP_FLOW_RETURN
                                  : VP_FLOW_COMPUTED;
    } else {
        move_stack(out, -8);
        /* The head of a PLT jumps to the loader, which drops this word and the one before it. */
        const uint8_t *after = p->next + (p->next[0] == 0xf2);
        if (p->relative && after[0] == 0xff && after[1] == 0x25) {
            move_stack(out, 16);
            out->flow = VP_FLOW_RETURN;
        }
    }
}

static void describe_plain(const parts *p, vp_instruction *out) {
    uint8_t opcode = p->opcode, named = dwarf[(opcode & 7) | (p->rex & REX_B ? 8 : 0)];
    if ((opcode & 0xf8) == 0x50) {
        vp_instruction_add(out, VP_EFFECT_STORE, named, VP_SP, -8);
        move_stack(out, -8);
    } else if ((opcode & 0xf8) == 0x58) {
        pop(out, named);
    } else if (opcode == 0xc9) {
        vp_instruction_add(out, VP_EFFECT_SET, VP_SP, VP_FP, 0);
        pop(out, VP_FP);
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c) {
        move_stack(out, -8);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        move_stack(out, 8);
    } else if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0) {
        out->flow = VP_FLOW_BRANCH;
    } else if (opcode == 0xe8) {
        out->flow = VP_FLOW_CALL;
    } else if (opcode == 0xe9 || opcode == 0xeb) {
        out->flow = VP_FLOW_JUMP;
    } else if (opcode == 0xc3) {
        out->flow = VP_FLOW_RETURN;
    } else if (opcode == 0xc2 || opcode == 0xcc || opcode == 0xf4) {
        out->flow = VP_FLOW_UNKNOWN;
    } else if (opcode == 0xff && p->digit >= 2) {
        describe_indirect(p, out);
    } else if (opcode == 0x90 && !named) {
        out->flow = VP_FLOW_PADDING;
    } else if ((opcode & 0xf0) == 0xb0) {
        out->clobbers = 1U << named;
    } else if ((opcode & 0xf8) == 0x90) {
        out->clobbers = RAX | 1U << named;
    } else if ((opcode >= 0x98 && opcode <= 0xaf) || ((opcode & 0xfe) == 0xf6 && p->digit >= 4)) {
        out->clobbers = RAX | RDX | RCX | RSI | RDI; /* strings, products and quotients */
    } else if (opcode < 0x38 && (opcode & 6) == 4) {
        out->clobbers = RAX;
    } else if (p->rex & REX_W) {
        describe_move(p, out);
    }
}

static void describe_escaped(const parts *p, vp_instruction *out) {
    uint8_t opcode = p->opcode;
    if ((opcode & 0xf0) == 0x80)
        out->flow = VP_FLOW_BRANCH;
    else if (opcode == 0x0b)
        out->flow = VP_FLOW_UNKNOWN;
    else if (opcode == 0x1e || opcode == 0x1f)
        out->flow = VP_FLOW_PADDING;
    else if ((opcode & 0xf8) == 0xc8)
        out->clobbers = 1U << dwarf[(opcode & 7) | (p->rex & REX_B ? 8 : 0)];
    else if (opcode == 0x01 || opcode == 0x05 || opcode == 0x31 || (opcode & 0xfe) == 0xb0)
        out->clobbers |= RAX | RDX | RCX | 1U << 11;
    else if (opcode == 0xa2)
        out->clobbers = RAX | RDX | RCX | RBX;
}

bool vp_cpu_decode(const uint8_t code[VP_CODE_WINDOW], vp_instruction *instruction) {
    parts p = {.next = code, .base = NO_BASE};
    read_opcode(&p);
    char shape = shape_of(&p);
    if (shape == 'x')
        return false;
    *instruction = (vp_instruction){.clobbers = read_operands(&p, shape)};
    if (p.next - code > VP_LONGEST_INSTRUCTION)
        return false;
    instruction->length = (uint8_t)(p.next - code);
    instruction->distance = (int32_t)((uint32_t)p.immediate + instruction->length);
    if (p.map == 0)
        describe_plain(&p, instruction);
    else if (p.map == 1 && !p.vector)
        describe_escaped(&p, instruction);
    else if (p.map == 2 && p.vector && (p.opcode == 0xf3 || p.opcode == 0xf6))
        instruction->clobbers |= 1U << p.extra;
    /* Without a REX prefix, the numbers of rsp, rbp, rsi and rdi mean ah, ch, dh and bh. */
    if (!p.rex && instruction->clobbers & 0xf0 && works_on_bytes(&p))
        instruction->clobbers = (instruction->clobbers & ~0xc0U) | RAX | RDX | RCX | RBX;
    return true;
}
