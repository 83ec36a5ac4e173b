/* What a profile is made of. Recorder, readers, writers and the model all speak in these records.
 *
 * Texts are never NULL ("" when unknown) and come from the profiled program: any bytes but NUL.
 * Times are nanoseconds since the Unix epoch. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/ending.h"
#include "base/text.h"

/* Each kind of record is numbered from 1 in the order of its definition. 0 means none. */
typedef uint32_t vp_id;

/* Kinds of function. Any other kind is the name of a VM. */
#define VP_KIND_PYTHON "python"
#define VP_KIND_NATIVE "native"
#define VP_KIND_JIT "jit"       /* generated code that belongs to no function of a VM */
#define VP_KIND_MARKER "marker" /* not code: "[truncated]", "[garbage collection]", a task */

/* Names of markers. An import's and a task's go on with a name and a bracket. */
#define VP_GARBAGE_MARKER "[garbage collection]"
#define VP_SHUTDOWN_MARKER "[interpreter shutdown]"
#define VP_IMPORT_MARKER "[import "
#define VP_TASK_MARKER "[task "

#define VP_GENERATED_CODE "[generated code]" /* of the kind "jit", where no name is known */
/* Markers that a reader adds: between a line and the stack of a thread that works for it, and at
 * the end of the stack of a worker that keeps its CPU while it waits. */
#define VP_WORKER_MARKER "[worker thread]"
#define VP_SPINNING_MARKER "[spinning]"

enum { VP_MAX_DEPTH = 65536 }; /* frames of a stack in any input */

/* An executable or shared library. */
typedef struct {
    const char *path;
    const char *build_id; /* lower-case hexadecimal */
} vp_module;

typedef struct {
    const char *kind;
    const char *name; /* native: the symbol, perhaps still mangled, or "module+0xoffset" */
    const char *file;
    uint32_t line; /* its first */
    vp_id module;
    uint64_t source_hash; /* vp_source_hash() of `file` when it was recorded; 0 if unknown */
} vp_function;

enum {
    VP_FRAME_JIT = 1,     /* ran as generated machine code */
    VP_FRAME_INLINED = 2, /* inlined into its caller */
};

/* A place in a function. */
typedef struct {
    vp_id function;
    uint32_t line; /* the one executing; 0 if unknown */
    /* An ELF address inside the executing instruction, from which debug information can still
     * give the line and inlined frames; 0 when there is nothing more to find. */
    uint32_t address;
    uint32_t flags;
} vp_frame;

/* A stack is its innermost frame on top of its caller's stack. */
typedef struct {
    vp_id parent; /* 0 at the root; always smaller than the stack's own number */
    vp_id frame;
} vp_stack;

typedef struct {
    const char *key, *value;
} vp_label;

/* The recorder's own label, for time in which a step kept an event loop from going on. Once it is
 * loaded, its value is about how long the whole step lasted, such as "300ms": see stalls.h. */
#define VP_LABEL_LOOP_BLOCKED "loop_blocked"

typedef struct {
    const vp_label *labels; /* sorted by key, each key once */
    uint32_t count;
} vp_label_set;

enum {
    VP_PROCESS_NATIVE = 1,       /* native frames were recorded */
    VP_PROCESS_WAITS = 2,        /* waiting was recorded */
    VP_PROCESS_SAFE_POINTS = 4,  /* VM frames were read at the next safe point, not at once */
    VP_PROCESS_FALLING_RATE = 8, /* its period grew as the run's CPU time added up */
};

/* The clock of a process whose running samples stand for wall time, waiting included. */
#define VP_CLOCK_WALL "wall-timer"

/* One program image: after exec, the same pid is a new process. */
typedef struct {
    uint32_t pid, parent_pid;
    const char *command; /* short, such as "python app.py" */
    const char *vm;      /* such as "cpython 3.14.8" */
    const char *clock;   /* such as "perf" or "cpu-timer" */
    uint64_t start_ns;
    uint64_t asked_period_ns, period_ns; /* differ when the clock could not serve the request */
    uint32_t flags;
} vp_process;

typedef enum {
    VP_LOST_HALF_BUILT, /* the VM was linking or unlinking a frame */
    VP_LOST_OVERFLOW,   /* no room between handler and collector */
    VP_LOST_UNSAMPLED,  /* the thread had no clock yet, or blocked the signal */
    VP_LOST_PAUSED,     /* the program had stopped sampling */
    VP_LOST_DAMAGED,    /* it was in a damaged part of a ring, or its stack in one of the file */
    VP_LOST_REASONS
} vp_lost_reason;

/* How a process's heap was sampled. It is all zero if it was not. */
typedef struct {
    uint64_t interval_bytes; /* the mean distance between samples */
    /* When sampling began. After a rotation, the process of the new file has the same pid and the
     * same time here, and what it holds replaces what the process of the old file held. */
    uint64_t began_ns;
    uint64_t resident_bytes; /* at that time: memory that no sample can explain */
    uint64_t dropped_blocks; /* samples that could not be recorded, so figures are too low */
    uint64_t dropped_frees;  /* blocks whose free may have been missed, so figures are too high */
} vp_heap_status;

/* Totals so far. Each replaces the one before it. */
typedef struct {
    vp_id process;
    uint64_t time_ns;
    uint64_t os_cpu_ns;        /* charged by the OS since the start, without the collector's */
    uint64_t collector_cpu_ns; /* what the collector used */
    uint64_t lost[VP_LOST_REASONS];
    uint64_t truncated; /* samples whose stack was too deep to keep whole */
    vp_ending ending;
    int32_t code;
    bool cut_off; /* `ending` was recorded by its parent, since the process never wrote one */
    vp_heap_status heap;
} vp_status;

typedef struct {
    vp_id process;
    uint64_t tid;
    const char *name;
} vp_thread;

typedef enum {
    VP_STATE_RUNNING,  /* on a CPU. All other states are wall time off it. */
    VP_STATE_RUNNABLE, /* ready, but the OS gave the CPU to something else */
    VP_STATE_GIL,      /* waiting for the VM's global lock */
    VP_STATE_LOCK,     /* waiting for a lock, condition or queue */
    VP_STATE_BLOCKED,  /* sleep, I/O, a child */
    VP_STATE_AWAITING, /* suspended tasks: their own time, which is not part of the thread's */
    VP_STATE_STOPPED,  /* by a signal or a debugger */
    VP_STATES
} vp_state;

/* The thread was in this stack for the `weight_ns` before `time_ns`. One record can cover a long
 * wait. */
typedef struct {
    uint64_t time_ns, weight_ns;
    vp_id thread, stack, labels;
    vp_id cause_thread, cause_stack; /* who held what was waited for; 0 if unknown */
    vp_state state : 7;
    uint32_t is_timed : 1; /* a wait whose length was measured, and is no estimate */
    /* So many tasks awaited side by side, each for that part of the weight; 0 if unknown. */
    uint32_t tasks : 24;
    uint32_t request; /* the number of the request that it served; 0 if none */
} vp_sample;

enum { VP_MAX_TASKS = (1 << 24) - 1 };

/* The label that holds the pattern of a request's route. */
#define VP_LABEL_ROUTE "route"

/* A web request, whose response was complete at `time_ns`. */
typedef struct {
    uint64_t time_ns, duration_ns;
    vp_id process, labels;
    uint32_t number; /* with its process's pid, this finds its samples, in any file of a rotation */
} vp_request;

typedef struct {
    vp_id process;
    uint64_t time_ns, resident_bytes;
} vp_memory_use;

typedef enum {
    VP_ALLOCATOR_VM,     /* Python's, Lua's, or that of a VM which reports its own */
    VP_ALLOCATOR_MALLOC, /* and its kin, such as C++'s new */
    VP_ALLOCATOR_MMAP,   /* anonymous mappings, by what is resident */
    VP_ALLOCATORS
} vp_allocator;

typedef struct {
    int64_t bytes, blocks;
    int64_t variance; /* of the bytes, in square KiB; it adds up as they do */
} vp_heap_amount;

/* What has changed among the blocks that one thread allocated at one stack, since the change
 * before. A free belongs to the thread, stack and labels that allocated the block. The figures are
 * estimates for all blocks, and not only for the sampled ones. Sums up to some time give the heap
 * at that time, and the changes of one time count as one step.
 *
 * What was allocated before the profile begins and is still held, as after a rotation, is a change
 * at its start that allocates nothing. Nothing is freed when a process ends. */
typedef struct {
    uint64_t time_ns;
    vp_id thread, stack, labels;
    vp_allocator allocator;
    vp_heap_amount allocated, held; /* only `held` can be negative */
} vp_heap_change;

/* What kept some of those blocks alive when their process's recording ended. */
typedef struct {
    vp_id thread, stack, labels;
    uint64_t bytes;
    const char *path; /* such as "module cache → SESSIONS (dict) → Session.history (list)" */
} vp_heap_holder;

/* Free-form facts. Each value of the key VP_NOTE_CAVEAT is a sentence for the line on trust. */
#define VP_NOTE_CAVEAT "caveat"
/* A sentence on something so wrong that a report begins with it, such as missing frames. */
#define VP_NOTE_WARNING "warning"
/* A reader adds this note if its input was cut or damaged. The value says how. */
#define VP_NOTE_INCOMPLETE "incomplete"
/* How many CPUs a process with several threads may use at once. */
#define VP_NOTE_CPU_COUNT "cpu_count"
/* The OS's count of nanoseconds of CPU time in the command and all its children. */
#define VP_NOTE_RUN_CPU "run_cpu_ns"
typedef struct {
    vp_id process;
    const char *key, *value;
} vp_note;
