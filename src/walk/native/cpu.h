/* What each CPU's folder provides. All safe in a signal handler. */
#pragma once

#include "cpu_registers.h"
#include "walk/native/unwind.h"

/* Whether the instruction that ends at `address` is a call. */
bool vp_cpu_follows_call(vp_memory_reader *memory, uintptr_t address);
/* Whether `address` is the start of the code that a signal handler returns to. */
bool vp_cpu_is_signal_return(vp_memory_reader *memory, uintptr_t address);
/* Moves a cursor from that code to the instruction that the signal interrupted. */
bool vp_cpu_leave_signal(vp_cursor *cursor, vp_memory_reader *memory);
/* The frame size of generated code that keeps a frame pointer, when interrupted at `address`: not
 * VMPROF_JIT_FRAME_POINTER in the parts of the standard prologue and epilogue that have none. */
uint32_t vp_cpu_standard_frame(vp_memory_reader *memory, uintptr_t address);

enum { VP_FUNCTION_ALIGNMENT = 16 };
/* Whether a function seems to begin at `code`, by that many bytes on each side of it. */
bool vp_cpu_begins_function(const uint8_t *code);

enum { VP_PLT_ENTRY = 16 };
/* The address of the pointer that the PLT entry at `address` jumps through, or 0. */
uint64_t vp_cpu_plt_pointer(const uint8_t code[VP_PLT_ENTRY], uint64_t address);
