/* What a profile amounts to, as data: the terminal report, the JSON and the viewer all show this.
 * Numbers of records are the profile's, which must outlive the summary. Lists are sorted with the
 * largest time first. If the profile's metric is bytes, so is every weight named `ns`. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "base/tally.h"
#include "profile/aggregate.h"

typedef struct {
    bool wall;      /* the view that functions, lines, the path, kinds, groups and labels show */
    bool omit_idle; /* leave idle waits out of that view */
    bool omit_source;
    bool margins_of_totals; /* JSON and the heap need them; they take longer than all else */
    bool trim_waits; /* in that view, charge a wait to its VM line, and not to the system call */
    size_t slowest;  /* how many single requests to list */
} vp_summary_options;

typedef struct {
    bool complete;
    bool filtered;
    const char *clock;                    /* "" if unknown */
    uint64_t samples;                     /* on CPU */
    double rate_hz;                       /* samples a CPU second; 0 if they came from no clock */
    uint64_t asked_period_ns, period_ns;  /* of the process with most CPU time */
    uint64_t os_cpu_ns, collector_cpu_ns; /* 0 if unknown */
    double accounted;                     /* the samples' share of `os_cpu_ns` */
    uint64_t lost, lost_by_reason[VP_LOST_REASONS], truncated;
    uint32_t flags;      /* VP_PROCESS_ flags that any process has */
    const char *text;    /* all of the above, and the caveats, in sentences */
    const char *warning; /* what a reader must know before all else; "" if nothing */
} vp_trust;

typedef struct {
    const char *id;   /* its kind, such as "gil" */
    const char *text; /* a sentence or two; it holds names, so make it safe before showing it */
    uint64_t ns;      /* the time that it is about */
    double share;     /* its main figure, from 0 to 1 */
    double rank;      /* higher comes first */
    /* Where to look for it. Each is 0 if the finding is about no one such thing. */
    vp_id frame, thread, process;
    uint64_t from_ns, to_ns;
    bool wall;     /* it is about waiting, which only the wall view shows */
    bool is_bytes; /* it is about the heap, and `ns` is bytes */
} vp_finding;

/* What a stack's frames are, each the innermost of its sort, or 0. */
typedef struct {
    vp_id vm; /* a frame of a VM */
    /* The line to name for a wait. It is of the user's code and no wrapper; failing that, a
     * package's; failing that, any VM's. For garbage collection and shutdown it is their marker. */
    vp_id place;
    vp_id owner_frame; /* the frame that `owner` ends with */
    /* The rest are not frames, but the stacks that end with them. */
    vp_id owner;  /* the line that its time is charged to: as `place`, but a package's outermost */
    vp_id import; /* a marker of an import */
    vp_id group;  /* a marker of --group-by */
    bool on_worker; /* a native thread does this for the VM's line */
} vp_stack_facts;

typedef struct {
    vp_id function;
    uint64_t self_ns, total_ns;
} vp_hot_function;

enum { VP_MOST_CALLEES = 4 };

/* The call that was made, and then what takes most of its time further in, outermost first. */
typedef struct {
    uint32_t count;
    vp_id functions[VP_MOST_CALLEES];
    uint64_t ns[VP_MOST_CALLEES], whole_ns;
} vp_callees;

/* An import, with those that it set off. */
typedef struct {
    vp_id frame;
    uint32_t parent; /* while the tree is built, its place among all the nodes, plus one */
    uint32_t depth;
    uint64_t ns;
} vp_import;

/* The variances from which margins are made, in nanoseconds squared. */
typedef struct {
    double *self, *total;   /* by function */
    double *lines, *owners; /* by frame */
} vp_margins;

typedef struct {
    vp_id frame;
    uint64_t ns, native_ns; /* `ns` includes the native code that the line called */
    uint64_t import_ns;     /* the part that went to imports */
    uint64_t for_others_ns; /* the part in which it was idle, or waited for a thread or process */
} vp_hot_line;

typedef struct {
    vp_id function;
    uint32_t calls; /* above 1 in a recursion */
    uint64_t ns;
} vp_path_step;

typedef struct {
    const char *name;
    uint64_t ns;
    vp_id frame; /* for a group, its hottest line */
} vp_share;

typedef VP_ARRAY(vp_share) vp_shares;

typedef enum {
    VP_WAIT_CONTENDED, /* for the GIL, a lock or a CPU that something else has */
    VP_WAIT_EXTERNAL,  /* for I/O, or asleep */
    VP_WAIT_JOINING,   /* for another thread or process to deliver */
    VP_WAIT_NO_WORK,   /* a pool's worker or an event loop, for something to do */
    VP_WAIT_REASONS
} vp_wait_reason;

/* All the waiting of one sort under one line. */
typedef struct {
    vp_state state;
    vp_wait_reason reason;
    bool idle;   /* it holds up nothing */
    vp_id frame; /* the `place` frame, or else the innermost */
    vp_id stack; /* the heaviest of them; unless they slept, just one of them */
    uint64_t ns;
    uint64_t held_ns; /* for how long the run had nothing to do but wait for it */
    vp_id thread;     /* one of those that waited */
    uint32_t threads;
    bool in_several_processes;
    bool by_driver;      /* one of them drives the run */
    uint64_t threads_ns; /* the whole life of those threads */
} vp_wait;

/* Rotation gives a thread a record in each file. They are joined into one row here. */
typedef struct {
    vp_id thread, process_row;
    uint64_t state_ns[VP_STATES], life_ns, idle_ns;
    uint64_t joining_ns; /* in waits for another thread or process */
    vp_id frame;         /* its hottest owner in the view */
    bool drives; /* the run lasts as long as it does: it is the main thread of the program itself */
    bool runs_users_code;
    bool is_main;    /* the first thread of its process */
    bool only_joins; /* a main thread that leaves the whole of a native program to other threads */
} vp_thread_row;

typedef struct {
    vp_id process; /* the last of its records */
    uint64_t cpu_ns, wall_ns;
    bool is_child;
    bool has_vm;      /* it ran some VM's code */
    bool is_program;  /* as a shell or a launcher is not, nor a worker that the program started */
    bool is_launcher; /* it started the program */
    vp_id frame;      /* its hottest owner on CPU */
} vp_process_row;

/* The time that requests spent under one line. */
typedef struct {
    vp_id frame;       /* the owner of its stacks */
    const char *calls; /* what takes most of the time under it, if that was looked for; or "" */
    vp_state state;    /* the commonest */
    uint64_t ns;
} vp_request_part;

enum { VP_REQUEST_PARTS = 4 };

/* The requests of one route; or just one. */
typedef struct {
    const char *route;
    const vp_request *slowest;
    uint64_t count, p50_ns, p95_ns, cpu_ns;
    uint64_t wall_ns;                        /* their durations, added up */
    uint64_t unsampled_ns;                   /* the part of that which no sample stands for */
    vp_request_part parts[VP_REQUEST_PARTS]; /* the largest; `ns` is 0 in those left over */
} vp_request_row;

typedef VP_ARRAY(vp_request_row) vp_request_rows;

/* The resident memory of the process that grew most. */
typedef struct {
    vp_id process;
    uint64_t first_bytes, peak_bytes, last_bytes;
    uint64_t grown_bytes; /* from the first to the peak */
} vp_memory_growth;

typedef struct vp_heap_summary vp_heap_summary;

typedef struct {
    const vp_profile *profile;
    vp_summary_options options;

    vp_trust trust;
    VP_ARRAY(vp_finding) findings;
    uint64_t wall_ns; /* while any process was recorded; 0 if unknown */
    uint64_t state_ns[VP_STATES], idle_ns, view_ns;
    vp_map idle[VP_STATES];              /* see vp_is_idle() */
    VP_ARRAY(vp_hot_function) functions; /* by self time */
    VP_ARRAY(vp_hot_line) lines;         /* by innermost VM line */
    VP_ARRAY(vp_hot_line) own_lines;     /* by `owner`; they add up to the view's time */
    VP_ARRAY(vp_import) imports;         /* the costly ones, each before those that it set off */
    uint64_t import_ns;
    VP_ARRAY(vp_path_step) path; /* from the root */
    vp_shares kinds, groups, labels;
    VP_ARRAY(vp_wait) waits;
    VP_ARRAY(vp_thread_row) threads;
    VP_ARRAY(vp_process_row) processes; /* `process_row` counts in this order */
    vp_memory_growth memory;
    vp_heap_summary *heap; /* NULL if the heap was not sampled */
    vp_request_rows routes, slowest_requests;

    /* Indexed by the profile's numbers. Functions that differ only in how they were recorded stand
     * for one another, as do frames that differ only in their address. */
    vp_id *same_function, *same_line;
    uint8_t *origins;      /* by function: a vp_origin */
    bool *passes_on;       /* by function: nearly all its time goes to one callee */
    bool *wrappers;        /* by function: it passes time on, and says nothing about it */
    uint8_t *wait_hints;   /* by function: the cache of wait_reason.c */
    vp_stack_groups calls; /* its groups are those of `same_function` */
    vp_margins margins;
    vp_stack_facts *stacks;
    uint64_t *weights; /* the view's, by stack */
    uint32_t *thread_rows;

    /* A cache, since the text is laid out several times until it fits. */
    VP_ARRAY(vp_callees) known_callees;
    vp_map callees_by_owner; /* the place in that list, plus one */
    vp_intern texts;
    vp_buffer source; /* the file last quoted */
    uint64_t source_hash;
    bool only_wall_time; /* the input does not tell running from waiting */
    bool failed;         /* memory ran out */
} vp_summary;

/* NULL when memory ran out. */
vp_summary *vp_summarise(const vp_profile *profile, vp_summary_options options);
void vp_summary_free(vp_summary *summary);
/* Whether a sample of the summary's profile is a thread's wait that holds nothing up. */
bool vp_is_idle(const vp_summary *summary, const vp_sample *sample);

/* The report for people. With a `limit` of 0, tables are as long as one screen allows. */
typedef struct {
    size_t width, limit;
    bool colour, by_total;
} vp_text_options;
void vp_summary_add_text(vp_summary *summary, vp_text_options options, vp_buffer *text);

/* The report as one JSON object, with at most `limit` items a list; 0 is no limit. */
void vp_summary_add_json(vp_summary *summary, size_t limit, vp_buffer *text);

/* Such as "overflow". */
const char *vp_lost_reason_name(vp_lost_reason reason);
