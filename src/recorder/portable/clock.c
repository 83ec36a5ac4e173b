/* POSIX has no timer that signals the thread whose time it counts. So a sampler thread wakes once a
 * period, and signals each thread that is running. */
#include "recorder/portable/clock.h"

#include <string.h>

#include "base/map.h"
#include "platform/portable/kernel.h"
#include "platform/system.h"
#include "platform/threads.h"
#include "platform/worker.h"

#define SHORTEST_PERIOD_NS (500 * VP_MICROSECOND)
#define IDLE_NS VP_SECOND

enum { STARTING, SAMPLING, STOPPING };

static struct {
    vp_worker *worker;
    uint64_t tid;
    atomic_uint phase;
} sampler;

static void poll_thread(vp_polled_thread *thread, uint64_t now) {
    uint64_t tid = atomic_load(&thread->tid);
    if (!tid || (now - thread->moved_ns > IDLE_NS && now - thread->polled_ns < VP_IDLE_POLL_NS))
        return;
    uint64_t cpu_ns = vp_thread_cpu_ns(tid);
    thread->polled_ns = now;
    if (cpu_ns == thread->cpu_ns)
        return;
    thread->cpu_ns = cpu_ns;
    thread->moved_ns = now;
    /* The period is one of CPU time, of which a thread may get little. */
    if (cpu_ns - thread->signalled_cpu_ns < vp_polled.period_ns * 7 / 8 ||
        atomic_load(&thread->signalled) || !vp_kernel_thread_runs(tid))
        return;
    atomic_store(&thread->signalled, true);
    if (vp_kernel_interrupt(tid, VP_SIGNAL))
        thread->signalled_cpu_ns = cpu_ns;
    else
        atomic_store(&thread->signalled, false);
}

/* Up to 10% off, so as not to keep step with a periodic program. */
static bool await_round(uint64_t *due) {
    uint64_t now = vp_monotonic_ns(), period = vp_polled.period_ns;
    *due = VP_MAX(*due + period - period / 10 + vp_hash(now) % (period / 5), now + period / 4);
    for (; now < *due && atomic_load(&sampler.phase) == SAMPLING; now = vp_monotonic_ns())
        vp_wait_on(&sampler.phase, SAMPLING, *due - now);
    return atomic_load(&sampler.phase) == SAMPLING;
}

static void enter_phase(unsigned phase) {
    atomic_store(&sampler.phase, phase);
    vp_wake_all(&sampler.phase);
}

static void sample(void *unused) {
    (void)unused;
    sampler.tid = vp_thread_id();
    enter_phase(SAMPLING);
    for (uint64_t due = vp_monotonic_ns(); await_round(&due);) {
        uint64_t now = vp_monotonic_ns();
        for (unsigned token = 0; token < atomic_load(&vp_polled.count); token++)
            poll_thread(&vp_polled.threads[token], now);
    }
}

static uint64_t own_cpu_ns(void) {
    return vp_thread_cpu_ns(sampler.tid);
}

uint64_t vp_sampler_thread(void) {
    return sampler.tid;
}

static bool is_ours(void) {
    struct sigaction now;
    return !sigaction(VP_SIGNAL, NULL, &now) && now.sa_sigaction == vp_handle_signal;
}

bool vp_clocks_restore(void) {
    return is_ours();
}

static bool take_signal(void) {
    struct sigaction ours = {.sa_sigaction = vp_handle_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    /* No other handler may run, or jump away, in the middle of a sample. That includes the one for
     * pthread_cancel(), whose signal sigfillset() may leave out. */
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    return is_ours() || (!sigaction(VP_SIGNAL, NULL, &vp_polled.program_action) &&
                         !sigaction(VP_SIGNAL, &ours, NULL));
}

bool vp_clocks_begin(uint64_t asked_period_ns, bool perf, vp_clock_kind *kind, vp_error *error) {
    (void)perf;
    /* In the child of a fork, these are still the parent's. */
    sampler.worker = NULL;
    memset(vp_polled.threads, 0, atomic_exchange(&vp_polled.count, 0) * sizeof *vp_polled.threads);
    vp_polled.period_ns = VP_MAX(asked_period_ns, SHORTEST_PERIOD_NS);
    *kind = (vp_clock_kind){.name = "thread-poll",
                            .period_ns = vp_polled.period_ns,
                            .tick_ns = VP_IDLE_POLL_NS,
                            .unannounced = true,
                            .own_cpu_ns = own_cpu_ns};
    if (!take_signal())
        return vp_fail_system(error, "cannot handle SIGURG");
    atomic_store(&sampler.phase, STARTING);
    sampler.worker = vp_worker_start(sample, NULL, error);
    while (sampler.worker && atomic_load(&sampler.phase) == STARTING)
        vp_wait_on(&sampler.phase, STARTING, VP_SECOND);
    return sampler.worker;
}

void vp_sampler_stop(void) {
    if (!sampler.worker)
        return;
    enter_phase(STOPPING);
    vp_worker_join(sampler.worker);
    sampler.worker = NULL;
}

void vp_clocks_end(void) {
    if (!is_ours())
        return;
    /* Ignoring a signal discards those of ours that are still pending. */
    sigaction(VP_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(VP_SIGNAL, &vp_polled.program_action, NULL);
}

/* Only the collector calls it here, since threads do not announce themselves. */
bool vp_clock_start(vp_clock *clock, uint64_t tid, uint32_t token, uint64_t from_ns) {
    if (token >= VP_COUNT(vp_polled.threads))
        return false;
    clock->tid = tid;
    clock->token = token;
    clock->timer = 1;
    atomic_store(&clock->read_ns, from_ns);
    atomic_store(&vp_polled.threads[token].signalled, false);
    atomic_store(&vp_polled.threads[token].tid, tid);
    atomic_store(&vp_polled.count, VP_MAX(atomic_load(&vp_polled.count), token + 1));
    return true;
}

void vp_clock_stop(vp_clock *clock) {
    if (clock->timer)
        atomic_store(&vp_polled.threads[clock->token].tid, 0);
    clock->timer = 0;
}
