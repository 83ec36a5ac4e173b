#include "collector/collector.h"

#include "collector/generated.h"
#include "collector/heap.h"
#include "collector/perf_clocks.h"
#include "collector/short_lives.h"
#include "platform/system.h"

/* A quarter second is the most that a profile may lose, if its collector dies with the program. */
#define FLUSH_INTERVAL_NS (170 * VP_MILLISECOND)
#define SLOW_FLUSH_INTERVAL_NS (450 * VP_MILLISECOND)
/* A new process is polled soon, since many live for only milliseconds. */
#define FIRST_INTERVAL_NS (2 * VP_MILLISECOND)
#define BUSY_INTERVAL_NS (5 * VP_MILLISECOND)
/* Polls that slowed down during each wait would tend to miss its end. */
#define LONGEST_LULL_NS (500 * VP_MILLISECOND)

static uint64_t own_cpu_ns(const vp_collector *self) {
    return vp_thread_cpu_ns(vp_thread_id()) + (self->sampler_cpu_ns ? self->sampler_cpu_ns() : 0);
}

uint64_t vp_collector_take_own_cpu(vp_collector *self) {
    uint64_t used_ns = self->own_cpu_ns - self->reported_own_cpu_ns;
    self->reported_own_cpu_ns = self->own_cpu_ns;
    return used_ns;
}

/* Whoever has asked for a slow clock wants low cost, and so does a run whose rate has fallen. */
static bool is_slow(const vp_collector *self) {
    return vp_wanted_period_ns(self) >= 4 * VP_MILLISECOND;
}

/* A program that mostly waits can spare more, and has more to gain. */
static unsigned budget_for(const vp_collector *self, bool mostly_waits) {
    if (is_slow(self) && !(mostly_waits && self->flags & VMPROF_FALLING_RATE))
        return 1000;
    return mostly_waits ? 120 : 300;
}

vp_collector *vp_collector_new(const vp_settings *settings, const vp_clock_kind *clock,
                               vp_output *output) {
    vp_collector *self = vp_pages_map(sizeof *self);
    if (!self || !vp_stream_open(&self->stream, output, settings->flags)) {
        vp_pages_unmap(self, sizeof *self);
        return NULL;
    }
    self->flags = settings->flags;
    self->asked_period_ns = vp_period_ns(settings);
    self->period_ns = self->first_period_ns = clock->period_ns;
    self->start_ns = self->flushed_ns = vp_monotonic_ns();
    self->flush_interval_ns = FLUSH_INTERVAL_NS;
    self->budget = budget_for(self, true);
    self->sampler_cpu_ns = clock->own_cpu_ns;
    self->own_cpu_ns = self->reported_own_cpu_ns = own_cpu_ns(self);
    self->walk_reader.ring =
        (vp_ring){&self->walk_ring_next, (uint8_t *)self->walk_ring_bytes, VP_LARGEST_RING_HALF};
    return self;
}

vp_tracked_process *vp_collector_add(vp_collector *self, vp_target *target) {
    /* However many processes begin, their first passes take at most one part in so many. */
    enum { NEWCOMERS_BUDGET = 40 };
    vp_tracked_process *process = vp_process_new(self, target);
    if (!process || !vp_array_push(&self->processes, process)) {
        if (process)
            vp_process_free(process);
        return NULL;
    }
    atomic_store(&target->shared.header->period_ns, self->period_ns);
    uint64_t now = self->renewed_ns = vp_monotonic_ns();
    uint64_t soon_ns = VP_MAX(FIRST_INTERVAL_NS, NEWCOMERS_BUDGET * self->cost_ns);
    /* While many come and go, polls must not depend on when one begins. */
    if (!self->due_ns || (now + soon_ns < self->due_ns && now >= self->short_lives_until_ns)) {
        self->interval_ns = soon_ns;
        self->due_ns = now + soon_ns;
    }
    return process;
}

static void warn(vp_tracked_process *process, const char *sentence) {
    vp_collector *self = process->collector;
    if (vp_stream_caveat(process, sentence) && self->tell_user)
        self->tell_user(self->context, sentence);
}

static void write_status(vp_tracked_process *process, vp_ending ending, int code) {
    const vp_clock_kind *clock = &process->target->clock;
    if (atomic_load(&process->target->shared.header->clock_refused) == 1)
        warn(process, "the system refused a thread its clock, so that thread has no samples");
    if (clock->no_timer)
        warn(process, clock->perf
                          ? "this kernel's CPU timers can interrupt system calls, so they are not "
                            "used, and time in the kernel has no samples"
                          : "this kernel's CPU timers can interrupt system calls and perf is "
                            "denied, so CPU time has no samples: `vmprof attach` needs neither");
    vp_stream_status(process, ending, code);
}

/* What the process has said of its end; `otherwise` if nothing. */
static vp_ending ending_of(const vp_tracked_process *process, vp_ending otherwise) {
    unsigned ending = atomic_load(&process->target->shared.header->ending);
    return ending > VP_ENDING_NONE && ending < VP_ENDING_KILLED ? (vp_ending)ending : otherwise;
}

static void write_last_status(vp_tracked_process *process, vp_ending otherwise) {
    vp_ending ending = ending_of(process, otherwise);
    int code = ending == VP_ENDING_EXITED ? atomic_load(&process->target->shared.header->code) : 0;
    process->collector->own_cpu_ns = own_cpu_ns(process->collector);
    write_status(process, ending, code);
}

static void answer(vp_tracked_process *process, unsigned request) {
    vp_shared_header *header = process->target->shared.header;
    const vp_sink *sink = process->collector->stream.sink;
    if (sink->failed)
        header->failure = sink->error;
    atomic_store(&header->answered, request);
    vp_wake_all(&header->answered);
}

static uint64_t used_ns(const vp_tracked_process *process) {
    return process->cpu_ns - VP_MIN(process->first_cpu_ns, process->cpu_ns);
}

/* The last of the processes takes its place. */
static void finish(vp_collector *self, size_t place) {
    vp_tracked_process *process = self->processes.items[place];
    vp_shared_header *header = process->target->shared.header;
    process->has_ended = process->has_ended || process->target->methods->has_ended(process->target);
    vp_process_pass(process, VP_PASS_LAST);
    vp_generated_finish(process);
    /* A program that began a recording itself would have ended it, had it not been killed. */
    bool is_owner = self->flags & VP_OWNS_COLLECTOR && process->serial == 1;
    write_last_status(process, !process->has_ended ? VP_ENDING_STOPPED
                               : is_owner          ? VP_ENDING_NONE
                                                   : VP_ENDING_GONE);
    /* One that has just closed its recording may be about to ask for this. */
    if (!process->has_ended) {
        vp_stream_write_out(&self->stream);
        answer(process, atomic_load(&header->answered) + (1U << 30));
    }
    vp_short_lives_add_process(process);
    self->ended_cpu_ns += used_ns(process);
    self->processes.items[place] = self->processes.items[--self->processes.count];
    vp_process_free(process);
}

static bool has_closed(const vp_tracked_process *process) {
    return atomic_load(&process->target->shared.header->closed) == VP_CLOSED;
}

void vp_collector_answer(vp_collector *self) {
    for (size_t i = self->processes.count; i--;) {
        vp_tracked_process *process = self->processes.items[i];
        vp_shared_header *header = process->target->shared.header;
        unsigned request = atomic_load(&header->asked);
        if (has_closed(process)) {
            finish(self, i);
        } else if (request != process->answered) {
            process->answered = request;
            vp_perf_follow(process, false);
            /* It may be waiting for room in its ring. */
            if (process->heap)
                vp_process_drain(process);
            /* A collector on a thread will not outlive the process. */
            if (!process->target->source && ending_of(process, VP_ENDING_NONE)) {
                vp_process_pass(process, VP_PASS_LAST);
                write_last_status(process, VP_ENDING_NONE);
                vp_stream_write_out(&self->stream);
            }
            answer(process, request);
        }
    }
}

/* The first seconds give a short run its detail. After nine, there are samples enough to put every
 * share within about a point, and a tenth of the rate keeps the cost under 1%. A sample weighs its
 * own period, so each phase of the run keeps its share. */
static uint64_t period_after(const vp_collector *self, uint64_t cpu_ns) {
    static const struct {
        uint64_t cpu_ns, period_ns;
    } STEPS[] = {{9 * VP_SECOND, 10100 * VP_MICROSECOND},
                 {6 * VP_SECOND, 4100 * VP_MICROSECOND},
                 {3 * VP_SECOND, 1980 * VP_MICROSECOND}};
    /* Once nothing can be written, samples only cost. */
    if (self->stream.sink->failed && !(self->flags & VP_FOLLOW_ROTATION))
        return VP_SECOND - 1;
    for (size_t i = 0; self->flags & VMPROF_FALLING_RATE && i < VP_COUNT(STEPS); i++)
        if (cpu_ns >= STEPS[i].cpu_ns)
            return VP_MAX(self->period_ns, STEPS[i].period_ns);
    return self->period_ns;
}

static void adjust_to_run(vp_collector *self, uint64_t now) {
    uint64_t cpu_ns = self->ended_cpu_ns;
    for (size_t i = 0; i < self->processes.count; i++)
        cpu_ns += used_ns(self->processes.items[i]);
    uint64_t period_ns = period_after(self, cpu_ns);
    for (size_t i = 0; period_ns != self->period_ns && i < self->processes.count; i++) {
        atomic_store(&self->processes.items[i]->target->shared.header->period_ns, period_ns);
        vp_perf_follow(self->processes.items[i], true);
    }
    self->period_ns = period_ns;
    uint64_t since_flush_ns = cpu_ns - VP_MIN(self->run_cpu_ns, cpu_ns);
    self->budget = budget_for(self, since_flush_ns < (now - self->flushed_ns) / 4);
    self->run_cpu_ns = cpu_ns;
}

/* A pass finds the caches cold, so it costs about the same however little there is to do. A ring
 * outlives its process, and can wait longer if few threads fill it slowly. */
static uint64_t flush_interval_ns(const vp_collector *self) {
    enum { FEW_THREADS = 16 };
    for (size_t i = 0; i < self->processes.count; i++) {
        const vp_tracked_process *process = self->processes.items[i];
        if (!process->target->source || process->threads.count > FEW_THREADS)
            return FLUSH_INTERVAL_NS;
    }
    return is_slow(self) && !self->sample_from_outside ? SLOW_FLUSH_INTERVAL_NS : FLUSH_INTERVAL_NS;
}

static uint64_t calm_interval_ns(const vp_collector *self) {
    /* A wait that is shorter than this can be missed whole, which matters most in a short run. */
    uint64_t young_ns = VP_MAX((self->passed_ns - self->start_ns) / 100, 20 * VP_MILLISECOND);
    /* Each sample of a classic file shows the last reading of memory. */
    if (self->flags & VMPROF_MEMORY)
        return 4 * BUSY_INTERVAL_NS;
    /* Only a pass sees how much of a mapping is resident. */
    if (self->passed_ns < self->mappings_until_ns)
        return VP_MIN(young_ns, 10 * BUSY_INTERVAL_NS);
    if (is_slow(self))
        return self->flush_interval_ns;
    if (self->flags & VMPROF_FALLING_RATE)
        return VP_MIN(young_ns, FLUSH_INTERVAL_NS / 2);
    bool is_on_thread = self->processes.count && !self->processes.items[0]->target->source;
    return is_on_thread || self->period_ns < VP_MILLISECOND / 2 ? FLUSH_INTERVAL_NS / 2
                                                                : FLUSH_INTERVAL_NS;
}

static bool keeps_period(const vp_collector *self) {
    return self->sample_from_outside || self->flags & VMPROF_REAL_TIME;
}

/* Processes whose threads only compute, or only wait, are left out of most passes. */
static bool needs_pass(const vp_tracked_process *process, uint64_t now) {
    return keeps_period(process->collector) || process->has_paused_threads ||
           now < process->interesting_ns + LONGEST_LULL_NS ||
           now + process->collector->interval_ns / 2 >=
               process->passed_ns + calm_interval_ns(process->collector);
}

typedef struct {
    bool is_filling;
    uint64_t exempt_ns;
} findings;

static void pass(vp_tracked_process *process, vp_pass_kind kind, findings *found) {
    vp_collector *self = process->collector;
    vp_pass_result result = {0};
    vp_process_poll(process, kind, &result);
    if (self->sample_from_outside && !process->has_ended)
        self->sample_from_outside(self->context, process);
    if (self->interrupt_from_outside && !process->has_ended)
        self->interrupt_from_outside(process);
    self->has_paused_threads |= process->has_paused_threads;
    vp_process_write(process, kind, &result);
    bool is_filling = result.drained > process->reader.ring.half_size / 8;
    if (result.ran_and_waited)
        self->ran_and_waited_ns = process->passed_ns;
    /* A perf clock reaches a new thread only at a pass. */
    if (process->met_newcomer && !is_slow(self))
        self->renewed_ns = process->passed_ns;
    if (result.ran_and_waited || is_filling)
        process->interesting_ns = process->passed_ns;
    found->is_filling |= is_filling;
    found->exempt_ns += result.exempt_ns;
}

static findings pass_over_all(vp_collector *self, bool flushes) {
    findings found = {0};
    vp_collector_answer(self);
    uint64_t now = vp_monotonic_ns();
    self->gap_ns = now - VP_MAX(self->passed_ns, self->start_ns);
    self->passed_ns = now;
    self->has_paused_threads = false;
    for (size_t i = self->processes.count; i--;) {
        vp_tracked_process *process = self->processes.items[i];
        if (!flushes && !needs_pass(process, now))
            continue;
        process->has_ended = process->target->methods->has_ended(process->target);
        if (process->has_ended) {
            finish(self, i);
            continue;
        }
        process->alive_ns = now;
        pass(process, flushes ? VP_PASS_ALL : VP_PASS_ACTIVE, &found);
        /* A program that is still there has not ended after all, unless it is slow to exit. */
        if (flushes && ending_of(process, VP_ENDING_NONE) == VP_ENDING_EXITED)
            write_last_status(process, VP_ENDING_NONE);
        else if (flushes)
            write_status(process, VP_ENDING_NONE, 0);
    }
    if (flushes) {
        vp_stream_write_out(&self->stream);
        adjust_to_run(self, now);
        self->flushed_ns = now;
        self->flush_interval_ns = flush_interval_ns(self);
    }
    return found;
}

void vp_collector_drop_ended(vp_collector *self) {
    for (size_t i = self->processes.count; i--;) {
        vp_target *target = self->processes.items[i]->target;
        if (target->methods->has_ended(target))
            finish(self, i);
    }
}

void vp_collector_flush(vp_collector *self) {
    pass_over_all(self, true);
}

/* How long to sleep. Polling threads more often only sharpens where waits begin and end, so it gets
 * a small share of a core, and only while some thread does both run and wait. The longer the same
 * threads have been watched, the less each poll adds. */
static uint64_t next_interval_ns(const vp_collector *self, findings found, uint64_t now) {
    enum { ENOUGH_POLLS = 400, ENOUGH_SAMPLES = 3000, EAGER_BUDGET = 50, TIMES_THE_COST = 5 };
    uint64_t interval_ns = self->interval_ns, calm_ns = calm_interval_ns(self);
    if (keeps_period(self) || self->has_paused_threads)
        return VP_MIN(VP_MAX(self->period_ns, TIMES_THE_COST * self->cost_ns),
                      self->flush_interval_ns);
    if (found.is_filling)
        return VP_MAX(interval_ns / 2, VP_MILLISECOND);
    /* Where polls are all the samples that waits get, a run's first seconds can afford many more.
     */
    bool is_eager = self->flags & VMPROF_FALLING_RATE && !is_slow(self) &&
                    now < VP_MAX(self->misses_until_ns, self->short_lives_until_ns);
    uint64_t useful_ns = is_eager
                             ? VP_MAX((now - self->start_ns) / ENOUGH_SAMPLES, VP_MILLISECOND)
                             : VP_MAX((now - self->renewed_ns) / ENOUGH_POLLS, BUSY_INTERVAL_NS);
    uint64_t wanted_ns =
        now < VP_MAX(self->ran_and_waited_ns + LONGEST_LULL_NS, self->short_lives_until_ns)
            ? VP_MAX(VP_MIN(useful_ns, calm_ns),
                     (is_eager ? EAGER_BUDGET : self->budget) * self->cost_ns)
            : calm_ns;
    return VP_MIN(VP_MIN(wanted_ns, interval_ns + interval_ns / 2), self->flush_interval_ns);
}

/* One slow pass, as when a file of symbols is read, must not slow all that follow. */
static void measure_cost(vp_collector *self, findings found, bool flushed) {
    uint64_t cpu_ns = own_cpu_ns(self), spent_ns = cpu_ns - self->own_cpu_ns;
    spent_ns -= VP_MIN(found.exempt_ns, spent_ns * 3 / 4);
    self->own_cpu_ns = cpu_ns;
    if (!flushed)
        self->cost_ns = self->cost_ns
                            ? (3 * self->cost_ns + VP_MIN(spent_ns, 4 * self->cost_ns)) / 4
                            : VP_MIN(spent_ns, BUSY_INTERVAL_NS / 100);
    else if (self->interval_ns >= self->flush_interval_ns)
        self->cost_ns -= self->cost_ns / 8;
}

uint64_t vp_collector_run(vp_collector *self) {
    uint64_t now = vp_monotonic_ns();
    if (now < self->due_ns)
        return self->due_ns;
    /* A flush comes a little early, rather than have us wake again for it. */
    uint64_t flush_ns = self->flushed_ns + self->flush_interval_ns;
    bool flushes =
        now + (keeps_period(self) ? self->interval_ns : self->interval_ns / 3) >= flush_ns;
    findings found = pass_over_all(self, flushes);
    measure_cost(self, found, flushes);
    self->interval_ns = next_interval_ns(self, found, now);
    /* Sleeps are uneven, so as not to keep step with the program. */
    uint64_t sleep_ns = self->interval_ns * 3 / 4 + vp_hash(now) % (self->interval_ns / 2 + 1);
    return self->due_ns = VP_MIN(now + sleep_ns, self->flushed_ns + self->flush_interval_ns);
}

bool vp_collector_rotate(vp_collector *self, vp_output *output) {
    vp_error ignored;
    vp_stream *next = calloc(1, sizeof *next);
    if (!next || !vp_stream_open(next, output, self->flags)) {
        free(next);
        return false;
    }
    vp_collector_flush(self);
    for (size_t i = 0; i < self->processes.count; i++) {
        vp_tracked_process *process = self->processes.items[i];
        vp_stream_status(process, VP_ENDING_STOPPED, 0);
        vp_stream_restart(process);
    }
    vp_short_lives_settle(self);
    vp_stream_close(&self->stream, &ignored);
    self->stream = *next;
    free(next);
    for (size_t i = 0; i < self->processes.count; i++)
        vp_heap_restart(self->processes.items[i]);
    return true;
}

bool vp_collector_close(vp_collector *self, vp_error *error) {
    while (self->processes.count)
        finish(self, self->processes.count - 1);
    vp_array_free(&self->processes);
    vp_short_lives_settle(self);
    bool written = vp_stream_close(&self->stream, error);
    vp_pages_unmap(self, sizeof *self);
    return written;
}
