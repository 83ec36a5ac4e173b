/* A toy VM. Its language is described in demo.toy. */
#pragma once

#include <stdint.h>
#include <stdnoreturn.h>

#include <vmprof.h>

enum { MAX_FUNCTIONS = 64, MAX_INSTRUCTIONS = 32, MAX_NAME = 32 };

typedef enum { WORK, SLEEP, CALL, TRY, RAISE, SPAWN, YIELD, RELOAD, OPCODES } opcode;

typedef struct {
    opcode op;
    uint32_t count, line;
    struct function *operand;
} instruction;

/* Each function scrambles one number, which is all the data that the language has. */
typedef uint64_t (*machine_code)(uint64_t value);

typedef struct function {
    char name[MAX_NAME];
    uint32_t line, size;
    instruction body[MAX_INSTRUCTIONS];
    vmprof_code code;
    bool compilable;
    machine_code compiled;
} function;

enum { MULTIPLIER = 1103515245 };

/* program.c */
function *load_program(const char *path);
void reload(function *target);
noreturn void fail(const char *message);
void check(vmprof_result result);

/* interpreter.c */
uint64_t run(function *first, bool use_jit);
uint64_t builtin_sleep(uint64_t value);

/* jit.c */
machine_code jit_compile(function *target);
void jit_flush(void);
