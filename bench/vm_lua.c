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

/* Gives the shares of this thread's CPU time that went to interrupts, and to other threads. */
static int spin(lua_State *state) {
    double own = seconds(CLOCK_THREAD_CPUTIME_ID), all = seconds(CLOCK_PROCESS_CPUTIME_ID);
    double last = seconds(CLOCK_MONOTONIC), end = last + luaL_checknumber(state, 1), stolen = 0;
    while (last < end) {
        double now = seconds(CLOCK_MONOTONIC);
        if (now - last > 1e-6 && now - last < 3e-4) /* longer gaps are other processes' turns */
            stolen += now - last;
        last = now;
    }
    own = seconds(CLOCK_THREAD_CPUTIME_ID) - own;
    lua_pushnumber(state, stolen / own);
    lua_pushnumber(state, (seconds(CLOCK_PROCESS_CPUTIME_ID) - all - own) / own);
    return 2;
}

int luaopen_gaps(lua_State *state) {
    static const luaL_Reg functions[] = {{"floor", start_floor}, {"spin", spin}, {0}};
    luaL_newlib(state, functions);
    return 1;
}
