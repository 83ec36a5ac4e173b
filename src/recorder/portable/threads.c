#include "platform/threads.h"

#include "platform/portable/kernel.h"
#include "platform/worker.h"
#include "recorder/portable/clock.h"

static struct {
    vp_worker *worker;
    void (*main)(void);
} helper;

static void run(void *unused) {
    (void)unused;
    helper.main();
    vp_sampler_stop();
}

bool vp_helper_start(void (*main)(void), vp_error *error) {
    helper.main = main;
    helper.worker = vp_worker_start(run, NULL, error);
    return helper.worker;
}

void vp_helper_join(void) {
    vp_worker_join(helper.worker);
}

typedef struct {
    void (*found)(uint64_t tid, void *context);
    void *context;
} listener;

static void unless_sampler(uint64_t tid, void *context) {
    const listener *to = context;
    if (tid != vp_sampler_thread())
        to->found(tid, to->context);
}

void vp_threads_list(void (*found)(uint64_t tid, void *context), void *context) {
    vp_kernel_threads(unless_sampler, &(listener){found, context});
}

static void count_one(uint64_t tid, void *count) {
    (void)tid;
    ++*(size_t *)count;
}

size_t vp_threads_count(void) {
    size_t count = 0;
    vp_threads_list(count_one, &count);
    return count;
}

void vp_own_thread_name(char name[VP_THREAD_NAME_SIZE]) {
    vp_thread_name(vp_thread_id(), name);
}

uint64_t vp_thread_delay_ns(uint64_t tid) {
    (void)tid;
    return 0;
}

/* Where it sleeps stays unknown: a walk by frame records cannot start from a stack pointer. */
bool vp_thread_sleeps(uint64_t tid, vp_sleep *sleep) {
    *sleep = (vp_sleep){0};
    return !vp_kernel_thread_runs(tid);
}
