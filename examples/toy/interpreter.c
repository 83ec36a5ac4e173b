/* Runs bytecode, with exceptions by longjmp and coroutines on C stacks of their own. */
#include <setjmp.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#include "toy.h"

enum { MAX_COROUTINES = 16, STACK_SIZE = 256 * 1024 };

typedef struct {
    function *body; /* NULL once it has ended */
    ucontext_t context;
    jmp_buf *handler;
    void *stack;
} coroutine;

static coroutine coroutines[MAX_COROUTINES], *current;
static ucontext_t scheduler;
static uint64_t value = 1;
static bool jit_is_on;

static void interpret(function *target);

static void switch_stacks(ucontext_t *from, ucontext_t *to) {
    vmprof_stack saved = vmprof_save_stack();
    swapcontext(from, to);
    vmprof_restore_stack(saved);
}

static void coroutine_main(void) {
    vmprof_empty_stack();
    interpret(current->body);
    current->body = NULL;
    switch_stacks(&current->context, &scheduler);
}

static void spawn(function *body) {
    coroutine *spawned = coroutines;
    while (spawned->body)
        if (++spawned == coroutines + MAX_COROUTINES)
            fail("too many coroutines");
    if (!spawned->stack)
        spawned->stack = malloc(STACK_SIZE);
    if (!spawned->stack)
        fail("out of memory");
    spawned->body = body;
    getcontext(&spawned->context);
    spawned->context.uc_stack = (stack_t){.ss_sp = spawned->stack, .ss_size = STACK_SIZE};
    makecontext(&spawned->context, coroutine_main, 0);
}

static void call(function *target) {
    if (jit_is_on && target->compilable)
        value = jit_compile(target)(value); /* machine code needs no entry */
    else
        interpret(target);
}

static void try_call(const vmprof_entry *entry, function *target) {
    jmp_buf handler, *outer = current->handler;
    current->handler = &handler;
    if (!setjmp(handler))
        call(target);
    else
        vmprof_restore_stack(entry); /* the calls in between never left */
    current->handler = outer;
}

uint64_t builtin_sleep(uint64_t kept) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return kept;
}

static void execute(const vmprof_entry *entry, const instruction *next) {
    for (uint32_t round = 0; round < next->count; round++) {
        switch (next->op) {
        case WORK:
            value = value * MULTIPLIER + 1;
            break;
        case SLEEP:
            value = builtin_sleep(value);
            break;
        case CALL:
            call(next->operand);
            break;
        case TRY:
            try_call(entry, next->operand);
            break;
        case RAISE:
            if (!current->handler)
                fail("an exception was not caught");
            longjmp(*current->handler, 1);
        case SPAWN:
            spawn(next->operand);
            break;
        case YIELD:
            switch_stacks(&current->context, &scheduler);
            break;
        default:
            reload(next->operand);
        }
    }
}

static void interpret(function *target) {
    vmprof_entry entry;
    vmprof_enter(&entry, target->code);
    for (const instruction *next = target->body; next < target->body + target->size; next++) {
        vmprof_set_line(&entry, next->line);
        execute(&entry, next);
    }
    vmprof_leave(&entry);
}

uint64_t run(function *first, bool use_jit) {
    jit_is_on = use_jit;
    spawn(first);
    for (bool any_ran = true; any_ran;) {
        any_ran = false;
        for (current = coroutines; current < coroutines + MAX_COROUTINES; current++) {
            if (current->body) {
                switch_stacks(&scheduler, &current->context);
                any_ran = true;
            }
        }
    }
    return value;
}
