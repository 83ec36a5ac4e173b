/* A program with a select() of its own, which a library of its calls. */
#ifdef LIBRARY
int select(long, long, long, long, long);

int select_from_library(void) {
    return select(-1, 0, 0, 0, 0);
}
#else
#include <stdio.h>

int select_from_library(void);

int select(void);
int select(void) {
    return 42;
}

int main(void) {
    printf("%d\n", select_from_library());
}
#endif
