/* Stops at every instruction, and compares the walk with the calls that were seen to be made. */
#include "testing.h"

#ifndef __SANITIZE_THREAD__
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <zlib.h>

#include "base/compiler.h"
#include "stepping.h"
#include "walk/native/cpu.h"
#include "walk/native/elf/instruction.h"
#include "walking.h"

static struct {
    struct {
        uintptr_t sp, address;
    } calls[LONGEST_WALK];
    size_t depth, steps, lost, wrong, wrong_asleep, lost_asleep, misdecoded;
    size_t jumps; /* how many more steps may show a jump as made */
    uintptr_t pc, sp;
    bool stepping;
    walk base, first_bad;
} seen;

static void follow_calls(const ucontext_t *context, uintptr_t pc, uintptr_t sp,
                         vp_memory_reader *memory) {
    uintptr_t back = stepping_called(seen.pc, seen.sp, context);
    /* Where a call pushes nothing, a leaf has the stack pointer of its caller. */
    bool has_left = VP_CALL_PUSHES != 0;
    for (; seen.depth; seen.depth--, has_left = true) {
        uintptr_t caller_sp = seen.calls[seen.depth - 1].sp;
        if (sp == caller_sp ? !has_left && pc != seen.calls[seen.depth - 1].address
                            : sp < caller_sp)
            break;
    }
    if (back) {
        seen.calls[seen.depth].sp = seen.sp;
        seen.calls[seen.depth++].address = back;
    }
    uint8_t code[VP_CODE_WINDOW];
    vp_instruction last;
    if (seen.pc && pc != seen.pc && vp_memory_read(memory, seen.pc, code, sizeof code) &&
        vp_cpu_decode(code, &last) && last.flow == VP_FLOW_NEXT && code[1] != 0x05) /* syscall */
        seen.misdecoded += pc != seen.pc + last.length;
    seen.pc = pc;
    seen.sp = sp;
}

/* Whether each frame found is the true one. The function that turned stepping on is at any pc. */
static bool agrees(const walk *found) {
    for (size_t i = 1; i < found->count; i++) {
        size_t outer = i - seen.depth;
        if (i <= seen.depth ? found->pcs[i] != seen.calls[seen.depth - i].address
                            : outer >= seen.base.count || found->pcs[i] != seen.base.pcs[outer])
            return false;
    }
    return found->ending != VP_STEP_ROOT || found->count == seen.depth + seen.base.count;
}

/* In the last instructions of a jump out of several frames, the tables say that it has been made.
 * So the frames between are gone, and the one that it goes to is at its new place. */
static bool agrees_after_jump(const walk *found) {
    size_t kept = found->count - seen.base.count;
    if (!seen.jumps || found->ending != VP_STEP_ROOT || kept < 2 || kept > seen.depth + 1)
        return false;
    for (size_t i = 2; i <= kept; i++)
        if (found->pcs[i] != seen.calls[kept - i].address)
            return false;
    return true;
}

static void on_step(const ucontext_t *context) {
    static walk found;
    vp_memory_reader memory = {0};
    vp_cursor cursor;
    vp_cursor_from_signal(&cursor, context);
    follow_calls(context, cursor.pc, cursor.sp, &memory);
    walk_from(&cursor, &memory, &found);
    if (!seen.steps++)
        seen.base = found;
    bool jumping = !agrees(&found) && agrees_after_jump(&found);
    seen.jumps -= jumping;
    bool wrong = !jumping && !agrees(&found), lost = found.ending != VP_STEP_ROOT;
    if (wrong ? !seen.wrong : lost && !seen.lost && !seen.wrong)
        seen.first_bad = found;
    seen.wrong += wrong;
    seen.lost += lost;

    vp_cursor_from_sleep(&cursor, seen.pc, seen.sp);
    walk_from(&cursor, &memory, &found);
    if (!jumping && !agrees(&found) && !seen.wrong_asleep++ && !seen.wrong)
        seen.first_bad = found;
    seen.lost_asleep += found.count <= seen.depth;
}

static VP_NOINLINE void step_through(void (*work)(void)) {
    STEPPING_BREAK();
    work();
    STEPPING_BREAK();
}

static void on_trap(int number, siginfo_t *info, void *context) {
    (void)number;
    if (stepping_arrive(info, context))
        on_step(context);
    else
        seen.stepping = !seen.stepping;
    if (seen.stepping)
        stepping_go_on(context);
}

static void check_jumping(void (*work)(void), size_t least_steps, double share_lost, size_t jumps) {
    memset(&seen, 0, sizeof seen);
    seen.jumps = jumps;
    vp_modules_refresh();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    step_through(work);
    print_message("%zu steps: %zu wrong, %zu lost; from pc and sp alone: %zu wrong, %zu lost\n",
                  seen.steps, seen.wrong, seen.lost, seen.wrong_asleep, seen.lost_asleep);
    if (seen.first_bad.count)
        print_message("first at %#x: %s\n", seen.first_bad.places[0].address,
                      walk_names(&seen.first_bad));
    assert_true(seen.steps >= least_steps);
    assert_int_equal(seen.wrong + seen.wrong_asleep + seen.misdecoded, 0);
    assert_true((double)seen.lost <= share_lost * (double)seen.steps);
}

static void check(void (*work)(void), size_t least_steps, double share_lost) {
    check_jumping(work, least_steps, share_lost, 0);
}

/* musl has no unwind tables, and its code does not always tell where the caller is. */
#ifdef __GLIBC__
#define LOST_IN_LIBC 0
#else
#define LOST_IN_LIBC 0.3
#endif

static int (*entry)(int (*)(void));
static volatile int sink;

static int leaf(void) {
    return sink;
}

static void call_entry(void) {
    sink = entry(leaf) & 1;
}

/* The first call of each also goes through the PLT and the loader's lazy binding. */
static void compiled_frames(void **state) {
    void *library;
    entry = fixture_function(*state, "all_frames", &library);
    /* Without tables, one instruction of lazy binding looks like any other jump. */
    check(call_entry, 200, strcmp(*state, "frames_bare") == 0 ? 0.005 : 0);
    dlclose(library);
}

static void assembly_without_tables(void **state) {
    (void)state;
    void *library;
    entry = fixture_function("bare_kernel", "bare_kernel", &library);
    check(call_entry, 40, 0);
    dlclose(library);
}

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void use_libc(void) {
    int numbers[] = {5, 3, 9, 1, 7, 2};
    char text[100];
    struct timespec now;
    qsort(numbers, VP_COUNT(numbers), sizeof *numbers, compare);
    clock_gettime(CLOCK_MONOTONIC, &now); /* in the vDSO */
    snprintf(text, sizeof text, "%d %g %s", numbers[0], (double)now.tv_nsec / 3, "text");
    char *volatile copy = strdup(text);
    sink = (int)strtod(copy, NULL);
    free(copy);
}

static void libc_and_vdso(void **state) {
    (void)state;
    check(use_libc, 1000, LOST_IN_LIBC);
}

static uint8_t input[1024], output[2048];

static void use_zlib(void) {
    uLongf size = sizeof output, back = sizeof input;
    static z_stream stream;
    deflateInit2(&stream, 6, Z_DEFLATED, 9, 1, Z_DEFAULT_STRATEGY);
    stream.next_in = input, stream.avail_in = 64;
    stream.next_out = output, stream.avail_out = (uInt)size;
    deflate(&stream, Z_FINISH);
    uncompress(input, &back, output, stream.total_out);
    deflateEnd(&stream);
}

static void zlib(void **state) {
    (void)state;
    check(use_zlib, 5000, LOST_IN_LIBC);
}

static int (*begin_hash[3])(void *), (*add_to_hash[3])(void *, const void *, size_t);

static void use_openssl(void) {
    for (size_t i = 0; i < VP_COUNT(begin_hash); i++) {
        begin_hash[i](output);
        add_to_hash[i](output, input, 384);
    }
}

static void openssl_assembly(void **state) {
    (void)state;
    static const char *const names[][2] = {{"SHA1_Init", "SHA1_Update"},
                                           {"SHA256_Init", "SHA256_Update"},
                                           {"SHA512_Init", "SHA512_Update"}};
    void *crypto = dlopen("libcrypto.so.3", RTLD_NOW);
    if (!crypto)
        skip_because("OpenSSL 3 is not installed");
    for (size_t i = 0; i < VP_COUNT(names); i++) {
        begin_hash[i] = dlsym(crypto, names[i][0]);
        add_to_hash[i] = dlsym(crypto, names[i][1]);
    }
    check(use_openssl, 3000, 0.01); /* its hand-written tables skip some instructions */
}

static void throw_once(void) {
    sink = entry(NULL);
}

static void cxx_exceptions(void **state) {
    (void)state;
    void *library;
    if (access(FIXTURE_DIR "/libcatching.so", F_OK))
        skip_because("this C library has no C++ runtime");
    entry = fixture_function("catching", "throw_and_catch", &library);
    throw_once();
    check_jumping(throw_once, 5000, VP_CALL_PUSHES ? 0 : 0.0003, 200);
    if (VP_CALL_PUSHES == 0) /* only on x86-64 is an overwritten frame pointer noticed */
        return;
    entry = fixture_function("catching_debug", "throw_and_catch", &library);
    throw_once();
    check_jumping(throw_once, 5000, 0.01, 200);
}

static VP_NOINLINE void jump_to(jmp_buf place) {
    longjmp(place, 1);
}

static void jump_back(void) {
    jmp_buf place;
    if (!setjmp(place))
        jump_to(place);
}

static void long_jumps(void **state) {
    (void)state;
    jump_back();
    /* On ARM, its tables do not say where the stack that it goes to is. */
    check_jumping(jump_back, 30, VP_CALL_PUSHES ? LOST_IN_LIBC : 0.3, 40);
}

static struct {
    size_t steps, whole;
    vp_place interrupted;
} in_handler;

static void on_handler_step(int number, siginfo_t *info, void *context) {
    (void)number;
    static walk found;
    vp_memory_reader memory = {0};
    vp_cursor cursor;
    stepping_arrive(info, context);
    vp_cursor_from_signal(&cursor, context);
    stepping_go_on(context);
    walk_from(&cursor, &memory, &found);
    in_handler.steps += found.count != 0; /* without a vDSO, the way back is in no module */
    for (size_t i = 0; i < found.count; i++)
        in_handler.whole += found.ending == VP_STEP_ROOT &&
                            !memcmp(&found.places[i], &in_handler.interrupted, sizeof(vp_place));
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    vp_cursor cursor;
    vp_cursor_from_signal(&cursor, context);
    vp_modules_find(cursor.pc, &in_handler.interrupted);
    STEPPING_BREAK(); /* stepping ends when the old registers come back */
    sink = leaf();
}

static void return_from_a_signal(void **state) {
    (void)state;
    struct sigaction action = {.sa_sigaction = on_handler_step, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    action.sa_sigaction = on_signal;
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    assert_true(in_handler.steps >= 4);
    assert_int_equal(in_handler.whole, in_handler.steps);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_FRAMES_LIBRARY(compiled_frames), cmocka_unit_test(assembly_without_tables),
        cmocka_unit_test(libc_and_vdso),          cmocka_unit_test(zlib),
        cmocka_unit_test(openssl_assembly),       cmocka_unit_test(return_from_a_signal),
        cmocka_unit_test(cxx_exceptions),         cmocka_unit_test(long_jumps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
    log_skip("test_single_step", "ThreadSanitizer does not deliver signals at once");
    return 0;
}
#endif
