/* Windows has no signals. A sampler thread wakes once a period, and holds each thread that has run.
 */
#include "recorder/clock.h"

#include "platform/system.h"
#include "recorder/windows/known.h"
#include "recorder/windows/own_thread.h"

#define SHORTEST_PERIOD_NS (500 * VP_MICROSECOND) /* that a high-resolution timer serves */
#define IDLE_NS VP_SECOND
#define IDLE_POLL_NS (8 * VP_MILLISECOND)
/* The system counts kernel time at its own ticks, of up to 16 ms. */
#define KERNEL_PATIENCE_NS (64 * VP_MILLISECOND)

static struct {
    vp_own_thread thread;
    HANDLE timer, stop, collector;
    uint64_t period_ns;
    uint64_t charge_ns; /* for the thread that is held */
} sampler;

static uint64_t kernel_time_ns(const vp_known_thread *thread) {
    FILETIME start, end, kernel, user;
    return GetThreadTimes(thread->handle, &start, &end, &kernel, &user) ? vp_file_time_ns(kernel)
                                                                        : thread->kernel_ns;
}

static uint64_t excess(uint64_t value, uint64_t over) {
    return value > over ? value - over : 0;
}

/* A thread in a system call may be blocked there, so user time waits for it to be found in the
 * program. If much has passed without that, it was spent in such calls. CPU time that is counted in
 * steps may be charged up to one step before it shows. */
static uint64_t due_ns(vp_known_thread *thread, vp_whereabouts where, uint64_t passed_ns) {
    vp_clock *clock = thread->clock;
    if (where == VP_IN_SYSTEM_CALL)
        thread->in_kernel_ns = thread->polled_ns;
    else if (thread->polled_ns - thread->in_kernel_ns > KERNEL_PATIENCE_NS)
        clock->kernel_ns = 0;
    uint64_t read_ns = atomic_load(&clock->read_ns);
    uint64_t most_ns = excess(thread->cpu_ns + vp_known_step_ns(), read_ns);
    uint64_t user_ns = excess(thread->cpu_ns, read_ns + clock->kernel_ns);
    if (where == VP_IN_SYSTEM_CALL) {
        uint64_t kernel_ns = VP_MIN(clock->kernel_ns, most_ns);
        clock->kernel_ns = VP_MIN(clock->kernel_ns - kernel_ns, KERNEL_PATIENCE_NS);
        return kernel_ns + excess(user_ns, 4 * sampler.period_ns + vp_known_step_ns());
    }
    user_ns = VP_MAX(user_ns, VP_MIN(passed_ns, excess(most_ns, clock->kernel_ns)));
    return where == VP_IN_PROGRAM && user_ns >= sampler.period_ns / 2 ? user_ns : 0;
}

static void poll(vp_known_thread *thread, uint64_t now) {
    uint64_t passed_ns = now - thread->polled_ns;
    if (excess(now, thread->moved_ns) > IDLE_NS && passed_ns < IDLE_POLL_NS)
        return;
    uint64_t cpu_ns = vp_known_read_cpu(thread), ran_ns = cpu_ns - thread->polled_cpu_ns;
    bool has_run = thread->moved_ns + 4 * vp_known_step_ns() >= thread->polled_ns;
    thread->polled_ns = now;
    thread->polled_cpu_ns = cpu_ns;
    if (!has_run && !thread->running)
        return;
    uint64_t kernel_ns = kernel_time_ns(thread);
    thread->clock->kernel_ns += excess(kernel_ns, thread->kernel_ns);
    thread->kernel_ns = kernel_ns;

    const vp_held *held = vp_hold(thread);
    bool running = held && held->where == VP_IN_PROGRAM;
    if (running && thread->running)
        thread->delay_ns += (int64_t)(passed_ns - ran_ns);
    thread->running = running;
    if (!held)
        return;
    sampler.charge_ns = due_ns(thread, held->where, passed_ns);
    if (sampler.charge_ns)
        vp_on_interrupt(&(vp_interrupt){.token = thread->clock->token, .context = &held->context});
    vp_hold_release();
}

vp_charge vp_clock_charge(vp_clock *clock, const vp_interrupt *interrupt) {
    (void)interrupt;
    atomic_fetch_add(&clock->read_ns, sampler.charge_ns);
    return (vp_charge){.ns = sampler.charge_ns};
}

/* Up to 10% off, so as not to keep step with a periodic program. However long a round takes, the
 * lock is then free for a while. */
static bool await_round(uint64_t *due) {
    uint64_t now = vp_monotonic_ns(), period = sampler.period_ns;
    *due = VP_MAX(*due + period - period / 10 + vp_hash(now) % (period / 5), now + period / 4);
    LARGE_INTEGER wait = {.QuadPart = -(LONGLONG)((*due - now) / 100)};
    HANDLE events[] = {sampler.stop, sampler.collector, sampler.timer};
    return SetWaitableTimer(sampler.timer, &wait, 0, NULL, NULL, FALSE) &&
           WaitForMultipleObjects(VP_COUNT(events), events, FALSE, INFINITE) == WAIT_OBJECT_0 + 2;
}

static void sample(void *unused) {
    (void)unused;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    for (uint64_t due = vp_monotonic_ns(); await_round(&due);) {
        const vp_map *threads = vp_known_lock();
        for (size_t i = 0; i < threads->capacity; i++) {
            vp_known_thread *thread = (vp_known_thread *)(uintptr_t)threads->entries[i].value;
            if (thread && thread->clock)
                poll(thread, vp_monotonic_ns());
        }
        vp_known_unlock();
    }
}

static uint64_t own_cpu_ns(void) {
    return vp_raw_cpu_ns(sampler.thread.handle);
}

bool vp_clocks_begin(uint64_t asked_period_ns, bool perf, vp_clock_kind *kind, vp_error *error) {
    (void)perf;
    enum { HIGH_RESOLUTION = 2 };
    sampler.period_ns = VP_MAX(asked_period_ns, SHORTEST_PERIOD_NS);
    *kind = (vp_clock_kind){.name = vp_known_counts_cycles() ? "thread-cycles" : "thread-times",
                            .period_ns = sampler.period_ns,
                            .tick_ns = VP_MAX(vp_known_step_ns(), IDLE_POLL_NS),
                            .coarse = true,
                            .own_cpu_ns = own_cpu_ns};
    vp_known_open();
    sampler.timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (!sampler.timer)
        return vp_fail(error, "no high-resolution timer: Windows 10 version 1903 is needed");
    sampler.stop = CreateEventW(NULL, TRUE, FALSE, NULL);
    /* A process ends with its last thread, so the sampler must not outlive the collector. */
    sampler.collector = OpenThread(SYNCHRONIZE, FALSE, GetCurrentThreadId());
    if (!sampler.stop || !sampler.collector)
        return vp_set_errno() || vp_fail_system(error, "cannot start the sampler");
    return vp_own_thread_start(&sampler.thread, sample, NULL, error);
}

void vp_clocks_end(void) {
    if (sampler.thread.handle) {
        SetEvent(sampler.stop);
        vp_own_thread_join(&sampler.thread);
    }
    HANDLE handles[] = {sampler.timer, sampler.stop, sampler.collector};
    for (size_t i = 0; i < VP_COUNT(handles); i++)
        if (handles[i])
            CloseHandle(handles[i]);
    sampler.timer = sampler.stop = sampler.collector = NULL;
    vp_known_close();
}

bool vp_clocks_restore(void) {
    return true;
}

bool vp_clock_start(vp_clock *clock, uint64_t tid, uint32_t token, uint64_t from_ns) {
    clock->tid = tid;
    clock->token = token;
    atomic_store(&clock->read_ns, from_ns);
    vp_known_lock();
    vp_known_thread *thread = vp_known_get(tid);
    if (thread) {
        thread->clock = clock;
        thread->polled_cpu_ns = thread->cpu_ns;
        thread->kernel_ns = kernel_time_ns(thread);
        clock->timer = 1;
    }
    vp_known_unlock();
    return thread;
}

/* The thread stays known until it has gone, for its time and name are still asked for. */
void vp_clock_stop(vp_clock *clock) {
    vp_known_lock();
    vp_known_thread *thread = clock->timer ? vp_known_get(clock->tid) : NULL;
    if (thread && WaitForSingleObject(thread->handle, 0) == WAIT_OBJECT_0)
        vp_known_forget(clock->tid);
    else if (thread)
        thread->clock = NULL;
    clock->timer = 0;
    vp_known_unlock();
}

/* The sampler's thread goes on by itself. */
void vp_clock_rearm(vp_clock *clock, bool at_next_tick) {
    (void)clock, (void)at_next_tick;
}

void vp_clocks_set_period(uint64_t period_ns) {
    sampler.period_ns = period_ns;
}
