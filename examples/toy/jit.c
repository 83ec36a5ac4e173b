/* Compiles functions that only work, sleep and call, and inlines the short ones. */
#include <string.h>
#include <sys/mman.h>

#include "emit.h"
#include "toy.h"

enum { CACHE_SIZE = 64 * 1024, MAX_SPANS = 1024, MAX_INLINED_SIZE = 2 };

static uint8_t *cache, *next_byte, *block_start;
static function *compiled[MAX_FUNCTIONS];
static size_t compiled_count;
static vmprof_jit_span spans[MAX_SPANS];
static size_t span_count;

void emit(const void *bytes, size_t size) {
    if (next_byte + size > cache + CACHE_SIZE)
        fail("too much machine code");
    memcpy(next_byte, bytes, size);
    next_byte += size;
}

uint8_t *emit_position(void) {
    return next_byte;
}

static bool is_inlined(const function *callee, unsigned depth) {
    return callee->size <= MAX_INLINED_SIZE && depth + 1 < LOOP_SLOTS;
}

/* Each instruction gets a span, and the spans of an inlined body fall inside that of its call. */
static void emit_body(const function *source, unsigned depth) {
    for (const instruction *next = source->body; next < source->body + source->size; next++) {
        if (span_count == MAX_SPANS)
            fail("too much inlining");
        vmprof_jit_span *span = &spans[span_count++];
        *span = (vmprof_jit_span){(uint32_t)(next_byte - block_start), 0, source->code, next->line};
        emit_set_counter(depth, next->count);
        const uint8_t *loop = next_byte;
        if (next->op == WORK)
            emit_work();
        else if (next->op == SLEEP)
            emit_call((uintptr_t)builtin_sleep);
        else if (is_inlined(next->operand, depth))
            emit_body(next->operand, depth + 1);
        else
            emit_call((uintptr_t)next->operand->compiled);
        emit_loop(depth, loop);
        span->end = (uint32_t)(next_byte - block_start);
    }
}

static void compile_callees(const function *source, unsigned depth) {
    for (const instruction *next = source->body; next < source->body + source->size; next++) {
        if (next->op == CALL && is_inlined(next->operand, depth))
            compile_callees(next->operand, depth + 1);
        else if (next->op == CALL)
            jit_compile(next->operand);
    }
}

static void protect(int access) {
    if (!cache)
        next_byte = cache = mmap(NULL, CACHE_SIZE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (cache == MAP_FAILED || mprotect(cache, CACHE_SIZE, access) != 0)
        fail("no memory for machine code");
}

machine_code jit_compile(function *target) {
    if (target->compiled)
        return target->compiled;
    compile_callees(target, 0);
    protect(PROT_READ | PROT_WRITE);
    block_start = next_byte;
    span_count = 0;
    emit_prologue();
    emit_body(target, 0);
    emit_epilogue();
    protect(PROT_READ | PROT_EXEC);
    __builtin___clear_cache((char *)block_start, (char *)next_byte);

    check(vmprof_jit_add(&(vmprof_jit_code){.start = block_start,
                                            .size = (size_t)(next_byte - block_start),
                                            .code = target->code,
                                            .spans = spans,
                                            .span_count = span_count}));
    compiled[compiled_count++] = target;
    return target->compiled = (machine_code)(uintptr_t)block_start;
}

/* Machine code never yields or reloads, so none is running. Its addresses will be used again. */
void jit_flush(void) {
    while (compiled_count) {
        function *dropped = compiled[--compiled_count];
        check(vmprof_jit_remove((void *)(uintptr_t)dropped->compiled));
        dropped->compiled = NULL;
    }
    next_byte = cache;
}
