/* What the collector keeps of one process and its threads. Times are monotonic. */
#pragma once

#include "base/intern.h"
#include "collector/codes.h"
#include "collector/ring_reader.h"
#include "collector/target.h"

typedef struct vp_collector vp_collector;
typedef struct vp_heap vp_heap;

typedef struct {
    vp_sample sample;
    vmprof_labels labels;
} vp_held_sample;

/* The steps of an event loop in which a thread last ran and last slept; 0 is none. */
typedef struct {
    uint64_t number, cpu_ns;
    VP_ARRAY(vp_held_sample) held;
    uint64_t asleep_number, asleep_since_ns, asleep_until_ns;
    vmprof_labels asleep_labels;
    uint64_t slept_number; /* the latest step that is known to have slept */
} vp_steps;

typedef struct {
    vp_perf_clock clock;
    bool is_on; /* if the clock is not open, pauses stand in for it */
    unsigned tunings;
    uint64_t due_ns;        /* of the next tuning */
    uint64_t varied_cpu_ns; /* the thread's CPU time when the period last changed */
    /* The thread's totals at the last one. */
    uint64_t cpu_ns;
    vp_switches switches;
} vp_perf_state;

typedef struct {
    uint64_t time_ns, cpu_ns, delay_ns, sleeps;
} vp_thread_totals;

typedef struct {
    bool is_paced;     /* by the clock */
    bool is_misjudged; /* by the tick, in how much it runs */
    uint64_t until_ns;
    uint64_t wakes_ns[8]; /* its latest */
    unsigned wake_count;
    int score;
    uint64_t cpu_ns, clock_reads; /* its totals at the last update */
    vp_thread_totals checked;     /* and when it last seemed to be paced */
    /* Its CPU time when the tick became its only clock, and what has been sampled since. */
    uint64_t compared_cpu_ns, interrupts, in_calls_ns;
} vp_pacing;

/* The lock that a thread was last seen to wait for. */
typedef struct {
    uintptr_t lock, holder; /* an address and a thread's handle; each 0 if unknown */
    uint64_t holder_cpu_ns; /* at that moment */
    bool is_same;           /* as at the poll before, in the same wait */
} vp_held_lock;

/* Who held what a thread waited for at some place in its code. */
typedef struct {
    uint64_t site;
    vp_id thread, stack;
} vp_known_cause;

typedef struct {
    vp_call_status call; /* as of the last poll */
    uint64_t site;       /* of that call */
    uint64_t reported_ns, written_until_ns;
    uint64_t unspent_ns; /* reported since the last poll */
    vp_known_cause causes[4];
} vp_timed_waits;

/* Where a thread has lost its CPU of late. */
typedef struct {
    vp_switches total;
    uint64_t read_ns, cpu_ns;
    uint64_t in_calls, at_ticks;
} vp_turns;

typedef struct {
    uint64_t counted_ns;  /* the OS's count of its time ready to run, as far as it is charged */
    uint64_t in_calls_ns; /* the part that was in timed calls, and is not yet written as that */
    vp_turns turns;
    vp_sample latest_wait, latest_waking, latest_run;
    uint64_t known_until_ns; /* its latest sample or the end of its latest wait */
    vp_sample before_gap;
    VP_ARRAY(vp_sample) gaps; /* since the last poll; each weighs its length */
} vp_delays;

typedef struct {
    vp_target_thread reach;
    uintptr_t handle; /* its pthread_t; 0 until known */
    vp_id id;         /* in the output; 0 until it has a sample */
    char name[VP_THREAD_NAME_SIZE];
    bool watched; /* its waiting is recorded */
    bool ended;   /* it runs no more of the program, though the OS may still list it */
    bool gone, named_by_vm;
    uint32_t walks;

    uint64_t seen_ns, cpu_ns; /* when it was last polled, and its CPU time then */
    uint64_t ran_ns;          /* when it was last found to have run */
    uint64_t accounted_ns;    /* its CPU time, as far as we know it to be sampled or lost */
    uint64_t sampled_since_poll_ns;
    uint64_t first_cpu_ns, sampled_ns;
    vp_pacing pacing;
    uint64_t named_ns; /* when its name is next worth reading */
    vp_perf_state perf;
    bool is_pausing; /* it has been asked to, for a sample from outside */
    uint32_t pauses;
    uint64_t pause_ns;       /* when */
    uint64_t pause_delay_ns; /* the OS's count of its time ready to run, when it was asked */
    vp_id stack, labels;     /* of its latest sample on a CPU */
    uint64_t stack_ns;       /* when that was */
    uint32_t request;
    vp_sample first;

    /* Spent off a CPU, and not yet charged to a stack. It is negative if too much was. */
    int64_t off_ns, peak_off_ns;
    bool waiting;    /* `wait` is where it is, for as long as its CPU clock stands still */
    vp_sample wait;  /* the latest, with the time that is not yet written */
    bool has_stayed; /* in it for two polls */
    uintptr_t holder;
    vp_held_lock held;
    vp_timed_waits timed;
    /* For when polls miss some of its waits. */
    uint64_t born_ns, misses_until_ns;
    int64_t unseen_ns;   /* off a CPU, beyond what sightings have stood for; or negative */
    uint64_t sighted_ns; /* what the stack that is on its way stands for */
    vp_sample brief;     /* sightings that have no stack yet, since the time of the first */
    vp_place brief_call;
    vp_delays delays;
    vp_steps step;
} vp_tracked_thread;

typedef struct {
    unsigned walker;
    uint64_t tid;
    vp_id thread_id; /* tells the thread from a later one with its id */
    vp_id stack, labels;
    uint32_t request;
    uint64_t count, ns;
    uint64_t from_ns, to_ns; /* when the time in `ns` began and ended */
} vp_task_count;

typedef struct {
    VP_ARRAY(vp_task_count) counts;
    vp_map places; /* a count's place plus one, by a hash of its thread, stack and labels */
    uint64_t charged_ns, scanned_ns, paid_ns;
    bool is_counted;
    bool has_sent; /* in this scan */
} vp_tasks;

/* What the current sink has been told of the process. A rotation starts it again. */
typedef struct {
    vp_id id; /* 0 until it is introduced */
    bool told_of_safe_points, told_of_problem, told_of_cpus;
    size_t told_caveats;
    uint64_t start_ns, start_cpu_ns, start_lost_ns[VP_LOST_REASONS];
    uint64_t sampled_ns, unsampled_ns, truncated, collector_cpu_ns;
    uint64_t resident_bytes, resident_read_ns;
    vp_map label_sets; /* the sink's number for each of the process's */
    vp_map causes;     /* the latest holder and its stack, by the site of the wait */
} vp_process_output;

typedef struct {
    vp_collector *collector;
    vp_target *target;
    uint64_t serial; /* tells it from every other process of the collector's */
    uint32_t pid, parent_pid;
    vp_ring_reader reader;
    int signal; /* that its perf clocks send */
    unsigned perf_clocks;

    VP_ARRAY(vp_tracked_thread *) threads;
    vp_map by_tid, by_handle;
    vp_codes codes;
    vp_map unnamed_code; /* when each address of it was first sampled */
    vp_intern label_sets, caveats;
    vp_map announced_labels; /* a number in `label_sets`, by the process's own */
    vp_tasks tasks;
    vp_heap *heap; /* NULL unless it is sampled */
    vp_process_output output;

    uint64_t wait_period_ns, waits_adjusted_ns;
    uint64_t timed_waits; /* reported since then */
    bool has_paused_threads;

    int64_t pooled_ns; /* what its threads have added to the pool of short lives */
    uint64_t first_cpu_ns;
    uint64_t unexplained_ns; /* its CPU time beyond that of its known threads, when last compared */
    uint64_t cpu_ns;         /* at the last reading, with the samples since */
    uint64_t alive_ns;       /* when it was last known not to have ended */
    unsigned answered;       /* its latest request that we have acted on */
    uint64_t passed_ns;      /* when it last had a pass */
    uint64_t interesting_ns; /* when it began, or a thread was last found to both run and wait */
    unsigned holders_reread; /* in this pass */
    vp_map lock_readers;     /* in this pass: a thread that was read at each lock */
    bool met_newcomer;       /* in this pass: a thread has had its first sample */
    bool knows_if_stopped, is_stopped; /* in this pass */
    bool has_ended;
} vp_tracked_process;

/* It takes over the target. NULL when memory ran out. */
vp_tracked_process *vp_process_new(vp_collector *collector, vp_target *target);
void vp_process_free(vp_tracked_process *process);

/* NULL if there is none. */
vp_tracked_thread *vp_process_thread(vp_tracked_process *process, uint64_t tid);
vp_tracked_thread *vp_process_thread_with_handle(vp_tracked_process *process, uintptr_t handle);
/* One that has been there since `time_ns`, when it had used `cpu_ns`. NULL if there is no room. */
vp_tracked_thread *vp_process_add_thread(vp_tracked_process *process, vp_target_thread reach,
                                         uint64_t time_ns, uint64_t cpu_ns);
void vp_process_set_handle(vp_tracked_process *process, vp_tracked_thread *thread,
                           uintptr_t handle);

/* Begins the collector's walk, of that thread or of none. */
vp_walk *vp_process_begin_walk(vp_tracked_process *process, vp_tracked_thread *thread,
                               vmprof_walk given);
/* Turns what has been sent into records, and gives its size in bytes. */
size_t vp_process_drain(vp_tracked_process *process);
/* A pass over very many threads or tasks takes longer than a killed program may lose, so it calls
 * this now and then. */
void vp_process_keep_up(vp_tracked_process *process);

typedef enum {
    VP_PASS_ACTIVE, /* leaves out the threads that have long been idle */
    VP_PASS_ALL,    /* also writes the waits that are still going on */
    VP_PASS_LAST,   /* also settles the time that no sample will come for */
} vp_pass_kind;

typedef struct {
    bool ran_and_waited; /* some thread has done both */
    uint64_t exempt_ns;  /* time that polling less often would not save */
    size_t drained;      /* bytes of messages */
} vp_pass_result;

/* Polls the threads, and writes what they have sent. */
vp_pass_result vp_process_pass(vp_tracked_process *process, vp_pass_kind kind);
/* The same in two steps, for a caller that has more to do between them. */
void vp_process_poll(vp_tracked_process *process, vp_pass_kind kind, vp_pass_result *result);
void vp_process_write(vp_tracked_process *process, vp_pass_kind kind, vp_pass_result *result);
