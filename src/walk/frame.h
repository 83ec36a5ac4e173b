/* A frame as a walk finds it, before it has a name. */
#pragma once

#include <stdint.h>

/* Two bits of kind, a code object or module, and a position or address. */
typedef uint64_t vp_raw_frame;
typedef enum { VP_RAW_VM, VP_RAW_JIT, VP_RAW_JIT_INLINED, VP_RAW_NATIVE } vp_raw_kind;

static inline vp_raw_frame vp_raw(vp_raw_kind kind, uint32_t owner, uint32_t position) {
    return (uint64_t)kind << 62 | (uint64_t)owner << 32 | position;
}
static inline vp_raw_kind vp_raw_kind_of(vp_raw_frame frame) {
    return (vp_raw_kind)(frame >> 62);
}
static inline uint32_t vp_raw_owner(vp_raw_frame frame) {
    return (uint32_t)(frame >> 32) & ((1U << 30) - 1);
}

/* A native frame of no module has one of these for its address. */
typedef enum { VP_MARK_TRUNCATED = 1, VP_MARK_UNKNOWN, VP_MARK_GENERATED, VP_MARK_NONE } vp_mark;

/* Generated code that has no name yet goes by its address, which no module's number reaches. */
#define VP_RAW_ADDRESS_TAG (vp_raw(VP_RAW_NATIVE, 1U << 29, 0))

static inline vp_raw_frame vp_raw_address(uint64_t address) {
    return VP_RAW_ADDRESS_TAG | address;
}
/* 0 for any other frame. */
static inline uint64_t vp_raw_address_of(vp_raw_frame frame) {
    return frame >= VP_RAW_ADDRESS_TAG ? frame - VP_RAW_ADDRESS_TAG : 0;
}

/* Code objects are numbered in three ranges, so that no two parties need to agree on a counter:
 * those that a VM registered, those that the handler described, and those that the collector did.
 */
enum {
    VP_FIRST_DESCRIBED_CODE = 1 << 29,
    VP_DESCRIBED_CODES = 1 << 28,
    VP_FIRST_COLLECTORS_CODE = VP_FIRST_DESCRIBED_CODE + VP_DESCRIBED_CODES,
};

/* A function that runs at an address of generated code. */
typedef struct {
    uint32_t code;
    uint32_t position; /* a line */
} vp_jit_frame;
