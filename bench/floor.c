/* The least that sampling can cost: the profiler's clock on every thread, with an empty handler.
 * Preload it, with the period in FLOOR_PERIOD_NS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    void *(*function)(void *);
    void *argument;
} thread_start;

static long period_ns;
static int use_perf;

static void do_nothing(int signal) {
    (void)signal;
}

static void require(int worked, const char *what) {
    if (!worked) {
        perror(what);
        _exit(1);
    }
}

static int start_task_clock(void) {
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = (unsigned long)period_ns,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    struct f_owner_ex owner = {F_OWNER_TID, gettid()};
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    require(fd >= 0 && !fcntl(fd, F_SETOWN_EX, &owner) && !fcntl(fd, F_SETSIG, SIGURG) &&
                !fcntl(fd, F_SETFL, O_ASYNC),
            "the floor has no perf clock");
    return fd;
}

static timer_t start_cpu_timer(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = gettid();
    struct itimerspec due = {{0, period_ns}, {0, period_ns}};
    timer_t timer;
    require(!timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) &&
                !timer_settime(timer, 0, &due, NULL),
            "the floor has no CPU timer");
    return timer;
}

static void *run_with_clock(void *given) {
    thread_start start = *(thread_start *)given;
    free(given);
    int fd = use_perf ? start_task_clock() : -1;
    timer_t timer = use_perf ? NULL : start_cpu_timer();
    void *result = start.function(start.argument);
    if (use_perf)
        close(fd);
    else
        timer_delete(timer);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    thread_start *start = malloc(sizeof *start);
    require(start != NULL, "the floor cannot start a thread");
    *start = (thread_start){function, argument};
    return create(thread, attributes, run_with_clock, start);
}

static void start_clock(void) {
    if (use_perf)
        start_task_clock();
    else
        start_cpu_timer();
}

__attribute__((constructor)) static void start_floor(void) {
    const char *period = getenv("FLOOR_PERIOD_NS");
    require(period != NULL, "FLOOR_PERIOD_NS is not set");
    period_ns = strtol(period, NULL, 10);
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    use_perf = period_ns < tick.tv_nsec;
    sigaction(SIGURG, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    pthread_atfork(NULL, NULL, start_clock);
    start_clock();
}
