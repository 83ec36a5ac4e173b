/* The value is in rax, and loop counters are below rbp. */
#include "emit.h"
#include "toy.h"

#define EMIT(...) emit((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void emit_32(uint32_t value) {
    emit(&value, sizeof value);
}

static uint8_t offset_of(unsigned slot) {
    return (uint8_t)(0 - 4 * (slot + 1));
}

void emit_prologue(void) {
    EMIT(0x55);                             /* push rbp */
    EMIT(0x48, 0x89, 0xe5);                 /* mov rbp, rsp */
    EMIT(0x48, 0x83, 0xec, 4 * LOOP_SLOTS); /* sub rsp, size */
    EMIT(0x48, 0x89, 0xf8);                 /* mov rax, rdi */
}

void emit_epilogue(void) {
    EMIT(0xc9, 0xc3); /* leave; ret */
}

void emit_work(void) {
    EMIT(0x48, 0x69, 0xc0); /* imul rax, rax, MULTIPLIER */
    emit_32(MULTIPLIER);
    EMIT(0x48, 0xff, 0xc0); /* inc rax */
}

void emit_call(uintptr_t target) {
    EMIT(0x48, 0x89, 0xc7); /* mov rdi, rax */
    EMIT(0x48, 0xb8);       /* mov rax, target */
    emit(&target, sizeof target);
    EMIT(0xff, 0xd0); /* call rax */
}

void emit_set_counter(unsigned slot, uint32_t count) {
    EMIT(0xc7, 0x45, offset_of(slot)); /* mov dword [rbp + offset], count */
    emit_32(count);
}

void emit_loop(unsigned slot, const uint8_t *start) {
    EMIT(0xff, 0x4d, offset_of(slot)); /* dec dword [rbp + offset] */
    EMIT(0x0f, 0x85);                  /* jnz start */
    emit_32((uint32_t)(start - (emit_position() + 4)));
}
