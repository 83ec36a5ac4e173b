#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include "base/compiler.h"
#include "testing.h"
#include "vmprof.h"

static vmprof_code f, g, h;
static char traced[256];

static int register_codes(void **state) {
    (void)state;
    return vmprof_register_code(&(vmprof_code_info){"toy", "f"}, &f) ||
           vmprof_register_code(&(vmprof_code_info){"toy", "g"}, &g) ||
           vmprof_register_code(&(vmprof_code_info){"toy", "h"}, &h);
}

static const char *trace(const void *context) {
    static const char *const marks[] = {"", "(jit)", "(inlined)"};
    vmprof_frame frames[8];
    size_t count = vmprof_traceback(context, frames, VP_COUNT(frames));
    traced[0] = '\0';
    for (size_t i = 0, size = 0; i < count; i++)
        size += (size_t)snprintf(traced + size, sizeof traced - size, "%s%s:%u%s", i ? " " : "",
                                 frames[i].name, frames[i].line, marks[frames[i].execution]);
    return traced;
}

static void follows_entries(void **state) {
    (void)state;
    vmprof_entry outer, hidden, inner;
    vmprof_enter(&outer, f);
    vmprof_set_line(&outer, 3);
    vmprof_enter(&hidden, 0);
    vmprof_enter(&inner, g);
    assert_string_equal(trace(NULL), "g:0 f:3");
    vmprof_frame one;
    assert_int_equal(vmprof_traceback(NULL, &one, 1), 1);
    assert_int_equal(one.code, g);
    assert_int_equal(vmprof_traceback(NULL, NULL, 1), 0);

    vmprof_stack saved = vmprof_save_stack();
    assert_string_equal(trace(NULL), "");
    vmprof_empty_stack();
    vmprof_entry elsewhere;
    vmprof_enter(&elsewhere, h);
    assert_string_equal(trace(NULL), "h:0");
    vmprof_restore_stack(saved);
    assert_string_equal(trace(NULL), "g:0 f:3");
    vmprof_restore_stack(&outer);
    assert_string_equal(trace(NULL), "f:3");
    vmprof_leave(&outer);
    assert_string_equal(trace(NULL), "");
}

static void stops_at_damage(void **state) {
    (void)state;
    vmprof_entry outer, inner;
    vmprof_enter(&outer, f);
    vmprof_enter(&inner, g);
    outer.code = h;
    assert_string_equal(trace(NULL), "g:0");
    vmprof_restore_stack((vmprof_stack)0x1000);
    assert_string_equal(trace(NULL), "");
    vmprof_empty_stack();
}

/* A function that calls its argument, with a frame pointer and without. */
#if defined(_WIN32)
static const uint8_t framed[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
                                 0xec, 0x20, 0xff, 0xd1, 0xc9, 0xc3};
static const uint8_t frameless[] = {0x48, 0x83, 0xec, 0x28, 0xff, 0xd1,
                                    0x48, 0x83, 0xc4, 0x28, 0xc3};
static const vmprof_jit_rule rules[] = {
    {0, VMPROF_JIT_NO_FRAME}, {4, 48}, {10, VMPROF_JIT_NO_FRAME}};
#elif defined(__x86_64__)
static const uint8_t framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static const uint8_t frameless[] = {0x48, 0x83, 0xec, 0x18, 0xff, 0xd7,
                                    0x48, 0x83, 0xc4, 0x18, 0xc3};
static const vmprof_jit_rule rules[] = {
    {0, VMPROF_JIT_NO_FRAME}, {4, 32}, {10, VMPROF_JIT_NO_FRAME}};
#elif defined(__aarch64__)
static const uint32_t framed[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t frameless[] = {0xa9bf7bff, 0xd63f0000, 0xa8c17bff, 0xd65f03c0};
static const vmprof_jit_rule rules[] = {
    {0, VMPROF_JIT_NO_FRAME}, {4, 16}, {12, VMPROF_JIT_NO_FRAME}};
#endif

typedef void (*caller)(void (*callee)(void));
static caller call_framed, call_frameless;

#ifdef _WIN32

static char *copy_executable(const void *code, size_t size) {
    char *start = VirtualAlloc(NULL, size, MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    assert_non_null(start);
    return memcpy(start, code, size);
}

static void *recovery[5];

static LONG CALLBACK on_crash(EXCEPTION_POINTERS *exception) {
    trace(exception->ContextRecord);
    __builtin_longjmp(recovery, 1);
}

static void survive(caller generated, void (*crash)(void)) {
    AddVectoredExceptionHandler(TRUE, on_crash);
    if (!__builtin_setjmp(recovery))
        generated(crash);
}

#else

static char *copy_executable(const void *code, size_t size) {
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(start, MAP_FAILED);
    memcpy(start, code, size);
    assert_int_equal(mprotect(start, size, PROT_READ | PROT_EXEC), 0);
    return start;
}

static sigjmp_buf recovery;

static void on_crash(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    trace(context);
    siglongjmp(recovery, 1);
}

static void survive(caller generated, void (*crash)(void)) {
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    if (!sigsetjmp(recovery, 1))
        generated(crash);
}

#endif

static caller generate(const void *code, uint32_t size, size_t rule_count) {
    char *start = copy_executable(code, size);
    __builtin___clear_cache(start, start + size);
    const vmprof_jit_span spans[] = {{0, size, g, 5}, {0, size, h, 6}};
    assert_int_equal(vmprof_jit_add(&(vmprof_jit_code){start, size, g, spans, rule_count ? 1 : 2,
                                                       rules, rule_count}),
                     VMPROF_OK);
    return (caller)(uintptr_t)start;
}

/* It never returns, so without unwind tables only a frame record can tell who called it. */
static void crash(void) {
    void *volatile record = __builtin_frame_address(0);
    (void)record;
    __builtin_trap();
}

static VP_NOINLINE void interpret(uint32_t line, caller generated, void (*callee)(void)) {
    vmprof_entry entry, *on_heap = malloc(sizeof *on_heap);
    assert_non_null(on_heap);
    vmprof_enter(&entry, 0);
    vmprof_enter(on_heap, f);
    vmprof_set_line(on_heap, line);
    generated(callee);
    vmprof_leave(&entry);
    free(on_heap);
}

static void trace_here(void) {
    trace(NULL);
}

static void reenter(void) {
    interpret(2, call_frameless, trace_here);
}

static void places_jit_frames_among_entries(void **state) {
    (void)state;
    call_framed = generate(framed, sizeof framed, 0);
    call_frameless = generate(frameless, sizeof frameless, VP_COUNT(rules));
    interpret(1, call_framed, reenter);
    assert_string_equal(traced, "g:5(jit) f:2 h:6(inlined) g:5(jit) f:1");
}

static void works_in_a_crash_handler(void **state) {
    (void)state;
    caller generated = generate(framed, sizeof framed, 0);
    vmprof_entry entry;
    vmprof_enter(&entry, f);
    survive(generated, crash);
    vmprof_leave(&entry);
    assert_string_equal(traced, "h:6(inlined) g:5(jit) f:0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_entries),
        cmocka_unit_test(stops_at_damage),
        cmocka_unit_test(places_jit_frames_among_entries),
        cmocka_unit_test(works_in_a_crash_handler),
    };
    return cmocka_run_group_tests(tests, register_codes, NULL);
}
