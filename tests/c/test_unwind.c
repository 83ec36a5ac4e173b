#include "testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/compiler.h"
#include "walk/native/elf/mappings.h"
#include "walking.h"

typedef int entry(int (*)(void));

static walk found, asleep;
static volatile int sink;

static VP_NOINLINE int leaf(void) {
    static uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    vp_cursor cursor, bare;
    vp_cursor_from_here(&cursor);
    vp_cursor_from_sleep(&bare, cursor.pc, cursor.sp);
    walk_from(&cursor, &(vp_memory_reader){0}, &found);
    /* Emulators lack the system call that copies. */
    bool can_copy = vp_memory_copy(copies, (uintptr_t)&found, 1);
    walk_from(&bare, &(vp_memory_reader){.copies = can_copy ? copies : NULL}, &asleep);
    return 0;
}

static bool is_whole(const walk *result) {
#ifdef __GLIBC__
    return result->ending == VP_STEP_ROOT;
#else /* musl has no unwind tables, and the function that calls main never returns */
    return result->ending == VP_STEP_ROOT || result->ending == VP_STEP_LOST;
#endif
}

static void assert_walk(const walk *result, const char *part) {
    const char *names = walk_names(result);
    if (!strstr(names, part) || !is_whole(result))
        fail_msg("%s (ending %d) should reach its root through %s", names, result->ending, part);
}

static void compiled_frames(void **state) {
    void *library;
    entry *all_frames = fixture_function(*state, "all_frames", &library);
    vp_modules_refresh();
    for (int cached = 0; cached < 2; cached++) {
        all_frames(leaf);
        assert_walk(&found, "leaf;many_arguments;large;early_exits;early_exits;fixed_frames;"
                            "realigned;all_frames;compiled_frames;");
        assert_walk(&found, ";main;");
        assert_walk(&asleep, "leaf;many_arguments;large;early_exits;early_exits;fixed_frames;"
                             "realigned;all_frames;compiled_frames;");
    }
    dlclose(library);
}

static void assembly_without_tables(void **state) {
    (void)state;
    void *library;
    entry *kernel = fixture_function("bare_kernel", "bare_kernel", &library);
    vp_modules_refresh();
    kernel(leaf);
    assert_walk(&found, "leaf;bare_kernel;assembly_without_tables;");
    dlclose(library);
}

static void on_signal(int number) {
    sink = leaf() + number;
}

static void signal_frames(void **state) {
    (void)state;
    static char other_stack[1 << 18];
    stack_t previous;
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, &previous);
    for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
        raise(SIGUSR1);
        assert_walk(&found, "leaf;on_signal;");
        assert_walk(&found, "raise;signal_frames;");
    }
    sigaltstack(&previous, NULL);
}

static void *thread_start(void *unused) {
    sink = leaf();
    return unused;
}

static void threads_end_at_their_start(void **state) {
    (void)state;
    pthread_t thread;
    pthread_create(&thread, NULL, thread_start, NULL);
    pthread_join(thread, NULL);
    assert_walk(&found, "leaf;thread_start;");
}

static void coroutine(void) {
    sink = leaf();
}

static void coroutines_end_at_their_start(void **state) {
    (void)state;
#ifdef __GLIBC__
    static char stack[1 << 18];
    static ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, coroutine, 0);
    swapcontext(&back, &context);
    assert_walk(&found, "leaf;coroutine;");
    assert_int_equal(found.count, 3);
#else
    (void)coroutine;
    skip_because("only glibc has makecontext");
#endif
}

static bool walk_on_load;

__attribute__((visibility("default"))) int on_load(void) {
    return walk_on_load ? leaf() + 1 : 0;
}

static void a_library_unwinds_in_its_constructor(void **state) {
    (void)state;
    if (!dlsym(RTLD_DEFAULT, "_dl_find_object"))
        skip_because("needs glibc 2.35");
    void *library;
    walk_on_load = true;
    fixture_function("twin_b", "enter", &library);
    walk_on_load = false;
    assert_walk(&found, "on_load;inner_b;enter;construct;");
    dlclose(library);
}

/* Nobody says that a library went, and its twin takes its addresses. */
static void take_turns(bool refresh) {
    static const char *const twins[][2] = {{"twin_a", "leaf;inner_a;enter;"},
                                           {"twin_b", "leaf;inner_b;enter;"},
                                           {"twin_c", "leaf;inner_c;enter;"},
                                           {"twin_d", "leaf;inner_d;enter;"}};
    for (size_t turn = 0; turn < 12; turn++) {
        void *library;
        entry *enter = fixture_function(twins[turn % 4][0], "enter", &library);
        if (refresh)
            vp_modules_refresh();
        enter(leaf);
        assert_walk(&found, twins[turn % 4][1]);
        dlclose(library);
    }
}

static void reused_addresses_get_new_rules_and_names(void **state) {
    (void)state;
    vp_object_finder *finder = (vp_object_finder *)dlsym(RTLD_DEFAULT, "_dl_find_object");
    take_turns(!finder);
    vp_mappings_use_finder(NULL);
    take_turns(true);
    vp_mappings_use_finder(finder);
}

static void an_unloaded_library_is_not_read(void **state) {
    (void)state;
    void *library;
    entry *enter = fixture_function("twin_a", "enter", &library);
    vp_modules_refresh();
    enter(leaf);
    vp_place place = found.places[1];
    dlclose(library);
    vp_cursor cursor;
    vp_cursor_from_sleep(&cursor, found.pcs[1], (uintptr_t)&cursor);
    if (!dlopen(vp_modules_get(place.module)->path, RTLD_NOW | RTLD_NOLOAD)) /* musl keeps it */
        assert_int_equal(vp_unwind_step(&cursor, &(vp_memory_reader){0}, &place),
                         VP_STEP_NO_MODULE);
    assert_non_null(strstr(vp_modules_get(place.module)->path, "/libtwin_a.so"));
}

static void garbage_never_faults(void **state) {
    (void)state;
    enum { WORDS = 512 };
    uintptr_t *stack =
        mmap(NULL, WORDS * sizeof *stack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    uint64_t seed = 1;
    size_t frames = 0;
    for (int round = 0; round < 3000; round++) {
        for (size_t i = round % 8; i < WORDS; i += 8)
            stack[i] = random_below(&seed, 3) ? (uintptr_t)&qsort + random_below(&seed, 600000)
                                              : (uintptr_t)stack + random_below(&seed, 8192);
        vp_cursor cursor;
        vp_cursor_from_sleep(&cursor, (uintptr_t)&qsort + random_below(&seed, 600000),
                             (uintptr_t)&stack[random_below(&seed, WORDS)]);
        vp_memory_reader memory = {0};
#ifdef __SANITIZE_ADDRESS__ /* which faults on checking a read of its own shadow */
        static uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
        memory.copies = copies;
#endif
        walk_from(&cursor, &memory, &found);
        frames += found.count;
    }
    assert_true(frames > 300);
    munmap(stack, WORDS * sizeof *stack);
}

static _Atomic size_t samples, whole_samples;

static void on_tick(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    walk result;
    vp_cursor cursor;
    vp_cursor_from_signal(&cursor, context);
    walk_from(&cursor, &(vp_memory_reader){0}, &result);
    whole_samples += is_whole(&result) && result.count >= 2;
    samples++;
}

static int idle(void) {
    return sink;
}

static void *churn(void *name) {
    while (samples < 150) {
        void *library;
        entry *all_frames = fixture_function(name, "all_frames", &library);
        vp_modules_refresh();
        for (int i = 0; i < 20000; i++)
            all_frames(idle);
        dlclose(library);
    }
    return NULL;
}

static void samples_amid_loading_and_forking(void **state) {
    (void)state;
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, churn, "frames_plain");
    pthread_create(&threads[1], NULL, churn, "frames_hardened");
    for (int i = 0; i < 5; i++) {
        int status;
        pid_t child = fork();
        if (!child)
            _exit(leaf() || !is_whole(&found) || found.count < 2);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    print_message("%zu of %zu samples are whole\n", (size_t)whole_samples, (size_t)samples);
    assert_true(whole_samples >= samples * 95 / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_FRAMES_LIBRARY(compiled_frames),
        cmocka_unit_test(assembly_without_tables),
        cmocka_unit_test(signal_frames),
        cmocka_unit_test(threads_end_at_their_start),
        cmocka_unit_test(coroutines_end_at_their_start),
        cmocka_unit_test(a_library_unwinds_in_its_constructor),
        cmocka_unit_test(reused_addresses_get_new_rules_and_names),
        cmocka_unit_test(an_unloaded_library_is_not_read),
        cmocka_unit_test(garbage_never_faults),
        cmocka_unit_test(samples_amid_loading_and_forking),
    };
    vp_modules_refresh();
    sink = cmocka_run_group_tests(tests, NULL, NULL);
    return sink;
}
