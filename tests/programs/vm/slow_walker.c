/* A VM whose every walk outlasts the period. Prints the share of its time that walks took. */
#include <stdio.h>
#include <time.h>
#include <vmprof.h>

static volatile clock_t walked;

static bool walk(vmprof_walk *given) {
    clock_t start = clock();
    while (given->on_thread && clock() < start + CLOCKS_PER_SEC / 100) {
    }
    walked += clock() - start;
    return true;
}

int main(void) {
    static const vmprof_vm vm = {.size = sizeof vm, .name = "slow", .walk = walk};
    vmprof_register_vm(&vm);
    while (clock() < CLOCKS_PER_SEC / 2)
        for (volatile int i = 0; i < 100000; i++) {
        }
    printf("%f\n", (double)walked / (double)clock());
    return 0;
}
