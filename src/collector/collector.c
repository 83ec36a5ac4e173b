#include "collector/collector.h"

#include <stdio.h>

#include "base/map.h"
#include "collector/pass.h"
#include "collector/stream.h"
#include "collector/tasks.h"
#include "platform/system.h"
#include "recorder/hooks.h"
#include "recorder/lock.h"
#include "recorder/read_section.h"
#include "recorder/recording.h"
#include "recorder/vm/registry.h"

/* A quarter second is the most that a killed program may lose. */
#define FLUSH_INTERVAL_NS (170 * VP_MILLISECOND)
#define FIRST_INTERVAL_NS (2 * VP_MILLISECOND)
#define BUSY_INTERVAL_NS (5 * VP_MILLISECOND)
/* Looks that slowed down during each wait would tend to miss its end. */
#define LONGEST_LULL_NS (500 * VP_MILLISECOND)

static struct {
    vp_settings *settings;
    unsigned turns;
    uint64_t starter_tid;
    uintptr_t starter_handle;

    /* The program fills in a request and counts it; the collector catches up. Starting is the
     * first. */
    atomic_uint asked, answered;
    _Atomic vp_ending ending;
    atomic_int code;
    atomic_bool stopping;

    bool begun, failed;
    vp_error error;
} collector;

static vp_lock loader_lock;
static bool fork_holds_loader_lock;

static void answer(unsigned request) {
    atomic_store(&collector.answered, request);
    vp_wake_all(&collector.answered);
}

static void await_answer(uint64_t timeout_ns) {
    uint64_t start = vp_monotonic_ns();
    for (unsigned seen;
         (seen = atomic_load(&collector.answered)) != atomic_load(&collector.asked) &&
         vp_monotonic_ns() - start < timeout_ns;)
        vp_wait_on(&collector.answered, seen, 100 * VP_MILLISECOND);
}

static void ask(vp_ending ending, int code) {
    atomic_store(&vp_shared->asking_tid, vp_thread_id());
    atomic_store(&collector.ending, ending);
    atomic_store(&collector.code, code);
    atomic_fetch_add(&collector.asked, 1);
    vp_wake_all(&collector.asked);
}

static bool begin(void) {
    vp_settings *settings = collector.settings;
    vp_descriptors_make_private(settings->fd);
    vp_shared->flags = settings->flags;
    uint64_t period_ns = (uint64_t)(settings->period * 1e9 + 0.5);
    if (!vp_clocks_begin(period_ns, &vp_shared->clock, &collector.error) ||
        !vp_stream_open(settings, period_ns, &collector.error))
        return false;
    if (!(settings->flags & VP_FOR_VISITOR)) {
        vp_thread_slot *starter = vp_threads_add(collector.starter_tid, collector.starter_handle,
                                                 vp_thread_cpu_ns(collector.starter_tid));
        atomic_store(&starter->watched, !(settings->flags & VMPROF_NO_WAITS));
    }
    vp_suspended_reset(true);
    vp_threads_discover(true);
    vp_read_sections_open(collector.turns);
    return true;
}

static void stop_sampling(void) {
    vp_read_sections_close();
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        vp_clock_stop(&thread->clock);
}

static void follow_loader(void) {
    vp_lock_take(&loader_lock);
    vp_modules_refresh();
    vp_hooks_install();
    vp_lock_release(&loader_lock);
}

/* Whoever asks for a slow clock wants low cost. */
static bool is_slow_clock(void) {
    return vp_shared->clock.period_ns >= vp_shared->clock.tick_ns;
}

/* A program that mostly waits can spare more, and has more to gain. */
static unsigned thrift(bool mostly_waits) {
    return is_slow_clock() ? 1000 : mostly_waits ? 120 : 300;
}

/* How long to sleep. Looking at threads more often only sharpens where waits begin and end, so it
 * gets a small share of a core, and only while some thread does both run and wait. The longer the
 * same threads have been watched, the less each look adds. */
static uint64_t next_interval(uint64_t interval, uint64_t cost_ns, uint64_t watched_ns,
                              bool stirred, size_t drained) {
    enum { ENOUGH_LOOKS = 400 };
    if (vp_shared->flags & VMPROF_REAL_TIME)
        return VP_MIN(VP_MAX(vp_shared->clock.period_ns, 10 * cost_ns), FLUSH_INTERVAL_NS);
    if (drained > VP_QUEUE_HALF / 8)
        return VP_MAX(interval / 2, VP_MILLISECOND);
    uint64_t calm = is_slow_clock() ? FLUSH_INTERVAL_NS : FLUSH_INTERVAL_NS / 2;
    uint64_t useful = VP_MIN(VP_MAX(watched_ns / ENOUGH_LOOKS, BUSY_INTERVAL_NS), calm);
    uint64_t wanted = stirred ? VP_MAX(useful, vp_shared->thrift * cost_ns) : calm;
    return VP_MIN(VP_MIN(wanted, interval + interval / 2), FLUSH_INTERVAL_NS);
}

/* Returns once the program has asked for the end, or nothing more can be written. */
static void collect(void) {
    uint64_t interval = FIRST_INTERVAL_NS, flushed_ns = vp_monotonic_ns(), cost_ns = 0;
    uint64_t own_tid = vp_thread_id(), own_cpu_ns = vp_thread_cpu_ns(own_tid);
    uint64_t stirred_ns = 0, renewed_ns = flushed_ns, all_cpu_ns = vp_process_cpu_ns();
    vp_shared->thrift = thrift(true);
    for (unsigned request = 1; !vp_stream_failed();) {
        /* Uneven, so as not to keep step with the program. */
        uint64_t now = vp_monotonic_ns(), flush_due = flushed_ns + FLUSH_INTERVAL_NS;
        uint64_t sleep_ns = interval * 3 / 4 + vp_hash(now) % (interval / 2 + 1);
        vp_wait_on(&collector.asked, request,
                   now < flush_due ? VP_MIN(sleep_ns, flush_due - now) : 0);
        bool was_asked = atomic_load(&collector.asked) != request;
        request = atomic_load(&collector.asked);
        if (was_asked && atomic_load(&collector.stopping))
            return;
        /* A program that is still there has not ended after all, unless it is slow to exit. */
        vp_ending ending = atomic_load(&collector.ending);
        if (!was_asked && ending != VP_ENDING_EXITED)
            ending = VP_ENDING_NONE;
        now = vp_monotonic_ns();
        /* A little early, rather than wake again for it. */
        bool flush = was_asked || now + interval / 3 >= flush_due;

        if (!was_asked)
            follow_loader();
        vp_survey_kind kind = was_asked ? VP_SURVEY_LAST : flush ? VP_SURVEY_ALL : VP_SURVEY_ACTIVE;
        vp_survey_result found = vp_survey(kind);
        vp_vm_reclaim();
        if (flush) {
            vp_stream_flush(ending, atomic_load(&collector.code));
            uint64_t used_ns = vp_process_cpu_ns() - all_cpu_ns;
            vp_shared->thrift = thrift(used_ns < (now - flushed_ns) / 4);
            all_cpu_ns += used_ns;
            flushed_ns = now;
        }
        if (was_asked)
            answer(request);
        if (found.deserted)
            return;

        uint64_t cpu_ns = vp_thread_cpu_ns(own_tid);
        own_cpu_ns += found.exempt_ns;
        if (!flush)
            cost_ns = cost_ns ? (3 * cost_ns + VP_MIN(cpu_ns - own_cpu_ns, 4 * cost_ns)) / 4
                              : VP_MIN(cpu_ns - own_cpu_ns, BUSY_INTERVAL_NS / 100);
        else if (interval >= FLUSH_INTERVAL_NS)
            cost_ns -= cost_ns / 8;
        own_cpu_ns = cpu_ns;
        stirred_ns = found.stirred ? now : stirred_ns;
        /* A fast clock reaches its full rate on a new thread only at a look. */
        renewed_ns = found.newcomer && !is_slow_clock() ? now : renewed_ns;
        interval = next_interval(interval, cost_ns, now - renewed_ns,
                                 now < stirred_ns + LONGEST_LULL_NS, found.drained);
    }
}

static void run(void) {
    bool begun = collector.begun = begin();
    answer(1);
    if (!begun)
        return;
    collect();
    stop_sampling();
    vp_survey(VP_SURVEY_LAST);
    vp_suspended_reset(false);
    vp_stream_flush(VP_ENDING_STOPPED, 0);
    collector.failed = !vp_stream_close(&collector.error);
    bool was_asked = atomic_exchange(&collector.stopping, true);
    if (collector.failed) {
        char line[sizeof collector.error.message + 64];
        snprintf(line, sizeof line, "%s%s", collector.error.message,
                 was_asked ? "" : "; the program runs on unprofiled");
        vp_tell_user(line);
    }
    answer(atomic_load(&collector.asked));
}

bool vp_collector_start(vp_settings *settings, unsigned turns, vp_error *error) {
    collector.settings = settings;
    collector.turns = turns;
    collector.starter_tid = vp_thread_id();
    collector.starter_handle = vp_thread_handle();
    atomic_store(&collector.stopping, false);
    atomic_store(&collector.ending, VP_ENDING_NONE);
    atomic_store(&collector.answered, 0);
    atomic_store(&collector.asked, 1);
    if (!vp_helper_start(run, error))
        return false;
    await_answer(UINT64_MAX);
    if (collector.begun)
        return true;
    vp_helper_join();
    *error = collector.error;
    return false;
}

bool vp_collector_stop(vp_error *error) {
    atomic_store(&collector.stopping, true);
    ask(VP_ENDING_STOPPED, 0);
    vp_helper_join();
    *error = collector.error;
    return !collector.failed;
}

void vp_collector_flush(vp_ending ending, int code, uint64_t timeout_ns) {
    ask(ending, code);
    if (!atomic_load(&collector.stopping))
        await_answer(timeout_ns);
}

/* If it is not had in time, the collector is itself waiting for the loader, and holds nothing. */
void vp_collector_before_fork(void) {
    fork_holds_loader_lock = vp_lock_within(&loader_lock, VP_SECOND);
}

void vp_collector_after_fork(bool in_child) {
    if (fork_holds_loader_lock || in_child)
        vp_lock_release(&loader_lock);
}
