/* Turns source into bytecode, and registers each function. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "toy.h"

static const char *source_path;
static function functions[MAX_FUNCTIONS];
static size_t function_count;

void fail(const char *message) {
    fprintf(stderr, "toy: %s\n", message);
    exit(1);
}

void check(vmprof_result result) {
    if (result != VMPROF_OK)
        fail(vmprof_error());
}

static void register_function(function *target) {
    vmprof_code_info info = {"toy", target->name, source_path, target->line};
    check(vmprof_register_code(&info, &target->code));
}

/* Stands for a function being redefined. */
void reload(function *target) {
    jit_flush(); /* it may be inlined anywhere */
    check(vmprof_retire_code(target->code));
    register_function(target);
}

static function *find(const char *name) {
    for (size_t i = 0; i < function_count; i++)
        if (!strcmp(functions[i].name, name))
            return &functions[i];
    fail("a function is used before it is defined");
}

static function *define(const char *name, uint32_t line) {
    if (function_count == MAX_FUNCTIONS)
        fail("too many functions");
    function *defined = &functions[function_count++];
    *defined = (function){.line = line, .compilable = true};
    snprintf(defined->name, sizeof defined->name, "%s", name);
    register_function(defined);
    return defined;
}

static void add_instruction(function *into, char words[3][MAX_NAME], uint32_t line) {
    static const char *const names[OPCODES] = {"work",  "sleep", "call",  "try",
                                               "raise", "spawn", "yield", "reload"};
    instruction added = {.op = WORK, .line = line};
    while (added.op < OPCODES && strcmp(names[added.op], words[0]) != 0)
        added.op++;
    if (added.op == OPCODES || !into || into->size == MAX_INSTRUCTIONS)
        fail("an instruction is unknown or misplaced");
    if (added.op == CALL || added.op == TRY || added.op == SPAWN || added.op == RELOAD)
        added.operand = find(words[1]);
    if (added.operand == into)
        fail("a function uses itself");
    if (added.op == RELOAD && !added.operand->compilable)
        fail("a function that may be running cannot be reloaded");
    unsigned long count = strtoul(words[added.operand ? 2 : 1], NULL, 10);
    added.count = count ? (uint32_t)count : 1;
    into->compilable &= added.op == CALL ? added.operand->compilable : added.op <= SLEEP;
    into->body[into->size++] = added;
}

/* Returns the last function. */
function *load_program(const char *path) {
    FILE *source = fopen(source_path = path, "r");
    if (!source)
        fail("cannot open the program");
    function *current = NULL;
    char text[256];
    for (uint32_t line = 1; fgets(text, sizeof text, source); line++) {
        char words[3][MAX_NAME] = {0};
        if (sscanf(text, "%31s %31s %31s", words[0], words[1], words[2]) < 1 || words[0][0] == '#')
            continue;
        if (!strcmp(words[0], "def"))
            current = define(words[1], line);
        else
            add_instruction(current, words, line);
    }
    fclose(source);
    if (!current)
        fail("the program has no function");
    return current;
}
