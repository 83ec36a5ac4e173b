/* DWARF call frame information, as .eh_frame holds it. All safe in a signal handler. */
#pragma once

#include "cpu_registers.h"
#include "walk/native/elf/reader.h"
#include "walk/native/unwind.h"

typedef struct {
    uintptr_t start, end;
} vp_span;

/* One function's entry. */
typedef struct {
    uintptr_t start, end;            /* of its code */
    uintptr_t common, common_end;    /* the program that it shares with other entries */
    uintptr_t program, program_end;  /* its own */
    uint32_t code_scale, data_scale; /* the second is negative, and wraps */
    uint8_t return_register, encoding;
} vp_fde;

/* Finds the last entry to start at or before `address`, which may have ended before it, through
 * the .eh_frame_hdr at `index`. */
bool vp_fde_find(vp_reader *reader, uintptr_t index, uintptr_t address, vp_fde *fde);

/* Where the entry for `address` is in a section that has no index; or 0. */
uintptr_t vp_fde_search(vp_reader *reader, vp_span section, uintptr_t address);
/* False unless the entry at `entry` is one for `address`. */
bool vp_fde_read(vp_reader *reader, uintptr_t entry, uintptr_t address, vp_fde *fde);

/* Steps out of generated code by the entry that `tables` is at or, if that is 0, by following its
 * instructions. The tables lie `bias` bytes past where they were written for. */
vp_step vp_unwind_step_outside_modules(vp_cursor *cursor, vp_memory_reader *memory,
                                       vp_reader tables, uintptr_t bias);

typedef enum {
    VP_SAME,
    VP_UNDEFINED,
    VP_AT_OFFSET, /* from the CFA: the caller's stack pointer */
    VP_IS_OFFSET,
    VP_IN_REGISTER,
    VP_AT_EXPRESSION, /* the operand is its distance from vp_fde.common */
    VP_IS_EXPRESSION,
} vp_recovery;

/* The columns of a row are the tracked registers, and then the stack pointer. */
enum { VP_RA_COLUMN = VP_TRACKED - 1, VP_SP_COLUMN, VP_COLUMNS };
enum { VP_CFA_EXPRESSION = 0xff };

/* How to recover the caller's registers. */
typedef struct {
    int32_t cfa_offset, cfa_expression, operands[VP_COLUMNS];
    uint8_t cfa_register; /* or VP_CFA_EXPRESSION */
    uint8_t recoveries[VP_COLUMNS];
    uint8_t first_saved; /* a bit for each of the first eight registers that it has saved */
} vp_row;

/* The row for `address`, and the code that it holds for. */
bool vp_fde_row(vp_reader *reader, const vp_fde *fde, uintptr_t address, vp_row *row,
                vp_span *span);

/* Evaluates the expression at the reader's position. `*value` is its input, and its result. */
bool vp_expression_evaluate(vp_reader *reader, const vp_cursor *cursor, uintptr_t *value);
