/* A busy program to attach to. With LIBRARY defined, this is the library that it spins in. */
#include <stdio.h>

void in_library(void);

#ifdef LIBRARY

__attribute__((noinline)) static void hidden_in_library(void) {
    for (volatile int turn = 0; turn < 1000000; turn++) {
    }
}

void in_library(void) {
    hidden_in_library();
}

#else

__attribute__((noinline)) static void in_program(void) {
    for (;;)
        in_library();
}

int main(void) {
    puts("ready");
    fflush(stdout);
    in_program();
}

#endif
