/* Without position-independent code, these addresses are those of stubs in the program. */
#include <errno.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

int main(void) {
    __typeof__(clock_gettime) *volatile read_clock = clock_gettime;
    __typeof__(gettimeofday) *volatile read_day = gettimeofday;
    struct timeval day = {0};
    int result = read_day(&day, NULL);
    printf("%d %d\n", result, day.tv_sec > 0);
    result = read_clock(1000, &(struct timespec){0});
    printf("%d %d\n", result, errno == EINVAL);
}
