/* The cost of each call that a VM makes, in the CPU time of the calling thread. See vm.py. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include <vmprof.h>

enum { CALLS = 50000000, CODES = 1000000, BLOCKS = 100000, BLOCK_SIZE = 320 };

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static void check(vmprof_result result) {
    if (result != VMPROF_OK) {
        fprintf(stderr, "%s\n", vmprof_error());
        exit(1);
    }
}

__attribute__((noinline)) void enter_and_leave(vmprof_code code) {
    for (long i = 0; i < CALLS; i++) {
        vmprof_entry entry;
        vmprof_enter(&entry, code);
        vmprof_leave(&entry);
    }
}

static void time_entries(const char *when) {
    double start = now_ns();
    enter_and_leave(1);
    printf("enter + leave, %s\t%.2f ns\n", when, (now_ns() - start) / CALLS);
}

static void time_registry(void) {
    enum { NAMES = 1000, IN_A_FILE = 20 };
    static char names[NAMES][32], files[NAMES][64];
    for (int i = 0; i < NAMES; i++) {
        snprintf(names[i], sizeof names[i], "RequestHandler.method_%d", i);
        snprintf(files[i], sizeof files[i], "/srv/application/lib/handlers/module_%d.toy", i);
    }
    double before = peak_mib(), start = now_ns();
    vmprof_code code;
    for (int i = 0; i < CODES; i++)
        check(vmprof_register_code(
            &(vmprof_code_info){"toy", names[i % NAMES], files[i / IN_A_FILE % NAMES], 1}, &code));
    printf("register a code object\t%.0f ns\n", (now_ns() - start) / CODES);
    printf("a million code objects\t%.0f MiB\n", peak_mib() - before);
}

/* The map never reads the code, so its addresses are made up. They come in scattered order. */
static const void *block_at(long index) {
    return (const void *)(0x40000000 + index * 7919 % (2L * BLOCKS) * BLOCK_SIZE);
}

static void add_block(long index) {
    static const vmprof_jit_span spans[] = {
        {8, 200, 1, 1}, {20, 90, 2, 2}, {90, 150, 3, 3}, {200, 300, 1, 4}};
    check(vmprof_jit_add(&(vmprof_jit_code){block_at(index), BLOCK_SIZE, 1, spans, 4}));
}

static void time_jit_map(const char *when) {
    enum { BATCH = 1000 };
    for (long i = 0; i < BLOCKS; i++)
        add_block(i);
    double adding = 0, removing = 0;
    for (long first = 0; first < BLOCKS; first += BATCH) {
        double start = now_ns();
        for (long i = first; i < first + BATCH; i++)
            add_block(BLOCKS + i);
        double middle = now_ns();
        for (long i = first; i < first + BATCH; i++)
            check(vmprof_jit_remove(block_at(i)));
        adding += middle - start;
        removing += now_ns() - middle;
    }
    for (long i = 0; i < BLOCKS; i++)
        check(vmprof_jit_remove(block_at(BLOCKS + i)));
    printf("add JIT code, 100,000 live, %s\t%.0f ns\n", when, adding / BLOCKS);
    printf("remove JIT code, 100,000 live, %s\t%.0f ns\n", when, removing / BLOCKS);
}

int main(void) {
    time_registry();
    time_entries("not recording");
    time_jit_map("not recording");
    check(vmprof_enable("bench.vmprof", VMPROF_DEFAULT_PERIOD, 0));
    time_entries("recording");
    time_jit_map("recording");
    check(vmprof_disable());
    return 0;
}
