/* Spins on a clock, and measures what interrupts take from it. For Python, Lua and C alike. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double process_seconds(pid_t process) {
    clockid_t clock;
    return clock_getcpuclockid(process, &clock) ? 0 : seconds(clock);
}

/* A profiler is on this process's other threads, or is its parent, or is a child of that parent. */
static double others_cpu_seconds(void) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", getppid(), getppid());
    FILE *children = fopen(path, "r");
    if (!children)
        abort();
    double total = process_seconds(getppid());
    for (pid_t child; fscanf(children, "%d", &child) == 1;)
        total += process_seconds(child);
    fclose(children);
    return total - seconds(CLOCK_THREAD_CPUTIME_ID);
}

/* Half as many gaps are longer than it as the clock has interrupts, so that neither the kernel's
 * tick nor the machine's rare stalls count. */
static double typical_gap(const int *counts, int longest, double interrupts) {
    int typical = longest;
    for (int longer = 0; typical && longer < interrupts / 2;)
        longer += counts[--typical];
    return typical / 1e7;
}

/* Prints JSON: the time lost to gaps and the CPU time of others, as shares of the time left to the
 * program, and the typical interrupt at 1 kHz in seconds. */
void measure_gaps(double duration) {
    enum { LONGEST = 3000 }; /* in tenths of a microsecond */
    static int counts[LONGEST];
    double others = others_cpu_seconds(), stolen = 0;
    double start = seconds(CLOCK_MONOTONIC), last = start;
    while (last < start + duration) {
        double now = seconds(CLOCK_MONOTONIC), gap = now - last;
        stolen += gap > 5e-7 ? gap : 0;
        counts[gap * 1e7 < LONGEST ? (int)(gap * 1e7) : 0]++;
        last = now;
    }
    double left = last - start - stolen;
    printf("{\"stolen\": %g, \"others\": %g, \"interrupt\": %g}\n", stolen / left,
           (others_cpu_seconds() - others) / left, typical_gap(counts, LONGEST, left * 1000));
    fflush(stdout);
}

/* For Lua's package.loadlib, which passes a state that is not needed. */
int measure_gaps_for_a_second(void) {
    measure_gaps(1);
    return 0;
}
