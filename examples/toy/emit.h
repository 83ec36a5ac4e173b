/* The few pieces of machine code that the JIT is made of. Functions keep a standard frame record,
 * so the profiler can walk past them without being given rules. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { LOOP_SLOTS = 8 };

/* Defined by the JIT. */
void emit(const void *bytes, size_t size);
uint8_t *emit_position(void);

/* Defined for each CPU. */
void emit_prologue(void);
void emit_epilogue(void);
void emit_work(void);
void emit_call(uintptr_t target);
void emit_set_counter(unsigned slot, uint32_t count);
/* Counts down, and jumps back to `start` unless that gives 0. */
void emit_loop(unsigned slot, const uint8_t *start);
