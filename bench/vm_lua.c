/* A Lua module that measures what interrupts take from its caller. See vm.py. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <lauxlib.h>

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void do_nothing(int signal) {
    (void)signal;
}

/* The same clock as the profiler's, with an empty handler. */
static int start_floor(lua_State *state) {
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = 990000,
                                    .exclude_kernel = 1};
    signal(SIGIO, do_nothing);
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (fd < 0 || fcntl(fd, F_SETOWN, getpid()) || fcntl(fd, F_SETFL, O_ASYNC))
        return luaL_error(state, "there is no perf clock");
    return 0;
}

/* Gives the length of a typical interrupt in microseconds, which at 1 kHz is ten times its share in
 * percent, and the share of CPU time that other threads added. Half as many gaps are longer than
 * the typical one as the clock has interrupts, so the machine's own rare stalls do not count. */
static int spin(lua_State *state) {
    enum { LONGEST = 3000 }; /* tenths of a microsecond; longer gaps are other processes' turns */
    static int counts[LONGEST];
    double own = seconds(CLOCK_THREAD_CPUTIME_ID), all = seconds(CLOCK_PROCESS_CPUTIME_ID);
    double last = seconds(CLOCK_MONOTONIC), end = last + luaL_checknumber(state, 1);
    while (last < end) {
        double now = seconds(CLOCK_MONOTONIC), gap = (now - last) * 1e7;
        counts[gap < LONGEST ? (int)gap : 0]++;
        last = now;
    }
    own = seconds(CLOCK_THREAD_CPUTIME_ID) - own;
    int typical = LONGEST - 1;
    for (int longer = 0; typical && longer < own * 500; typical--)
        longer += counts[typical];
    lua_pushnumber(state, typical / 10.0);
    lua_pushnumber(state, (seconds(CLOCK_PROCESS_CPUTIME_ID) - all - own) / own);
    return 2;
}

int luaopen_gaps(lua_State *state) {
    static const luaL_Reg functions[] = {{"floor", start_floor}, {"spin", spin}, {0}};
    luaL_newlib(state, functions);
    return 1;
}
