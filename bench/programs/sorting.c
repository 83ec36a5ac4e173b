/* Sorts through the C library, under many calls. With an argument, it measures gaps instead. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void measure_gaps(double duration);

static int compare(const void *left, const void *right) {
    return strcmp(left, right);
}

static void sort(void) {
    static char words[2000][16];
    for (int i = 0; i < 2000; i++)
        snprintf(words[i], sizeof *words, "%ld", random());
    qsort(words, 2000, sizeof *words, compare);
}

static void settle_and_measure(void) {
    while (clock() < CLOCKS_PER_SEC / 6) {
    }
    measure_gaps(1);
}

static volatile int returns; /* keeps the calls from becoming jumps */

__attribute__((noinline)) static void descend(int depth, void (*work)(void)) {
    if (depth)
        descend(depth - 1, work);
    else
        work();
    returns++;
}

int main(int count, char **arguments) {
    (void)arguments;
    if (count > 1) {
        descend(30, settle_and_measure);
        return 0;
    }
    while (clock() < 4 * CLOCKS_PER_SEC)
        descend((int)(random() % 30), sort);
    printf("%g\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
