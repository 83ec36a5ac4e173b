/* vmprof: a sampling profiler for language VMs and JITs. docs/reference/embedding.md is the guide.
 *
 * A function is safe in a signal handler only where its comment says so. One that returns
 * vmprof_result fails with a negative code, changes nothing, and leaves a message for
 * vmprof_error(). Any thread may call any function. */
#ifndef VMPROF_H
#define VMPROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifndef VMPROF_API
#if defined(__GNUC__) && !defined(_WIN32)
#define VMPROF_API __attribute__((visibility("default")))
#else
#define VMPROF_API
#endif
#endif

typedef enum {
    VMPROF_OK = 0,
    VMPROF_INVALID = -1,     /* a bad argument */
    VMPROF_WRONG_STATE = -2, /* already enabled, not enabled, or an unmatched call */
    VMPROF_NO_MEMORY = -3,
    VMPROF_SYSTEM = -4, /* the OS refused, and errno says why */
    VMPROF_UNSUPPORTED = -5
} vmprof_result;

/* One line on this thread's latest failure. Never NULL. */
VMPROF_API const char *vmprof_error(void);

/* ---- Recording ------------------------------------------------------------------------------ */

#define VMPROF_DEFAULT_PERIOD 0.00099

enum {
    VMPROF_NO_NATIVE = 1 << 0, /* leave native frames out */
    VMPROF_PLUMBING = 1 << 1,  /* keep the native frames that a VM would hide */
    VMPROF_NO_WAITS = 1 << 2,  /* record CPU time alone */
    VMPROF_CLASSIC = 1 << 3,   /* write the original vmprof's format, whatever the path's ending */
    /* Our format always holds what these three add to a classic file. */
    VMPROF_LINES = 1 << 4,
    VMPROF_MEMORY = 1 << 5,
    VMPROF_REAL_TIME = 1 << 6, /* count waiting too, and look at it once every period */

    VMPROF_NO_LOOPS = 1 << 7, /* leave out suspended tasks, and what blocks an event loop */
    VMPROF_HEAP = 1 << 10,    /* also sample allocations; Linux only */
    /* Begin at the period, and slow down to 99 Hz within nine seconds of CPU time. */
    VMPROF_FALLING_RATE = 1 << 8
};

/* Starts sampling every thread, once in each `period` seconds of its CPU time (1e-6 <= period < 1).
 * A path that ends in ".prof" gets the classic format. An existing file is replaced only when the
 * recording has started, and only if it is empty, is a profile or has a profile's ending. The
 * recording ends in order when the process exits. */
VMPROF_API vmprof_result vmprof_enable(const char *path, double period, unsigned flags);
/* The same, to a descriptor, which stays the caller's to close. */
VMPROF_API vmprof_result vmprof_enable_fd(int fd, double period, unsigned flags);
/* Starts recording if `vmprof record` has launched this process or a parent of it. Loading the
 * library does so already, except by LoadLibrary() on Windows. */
VMPROF_API void vmprof_join_run(void);
/* Ends the recording. VMPROF_SYSTEM means that it ended, but part of it could not be written. */
VMPROF_API vmprof_result vmprof_disable(void);
/* Safe in a signal handler. */
VMPROF_API bool vmprof_is_enabled(void);
/* NULL when disabled, "" when the output has no path. Valid until vmprof_disable(). */
VMPROF_API const char *vmprof_profile_path(void);

/* Lets `vmprof attach`, `dump` and `top` into this process and those that it forks, if they are run
 * by its own user or by root. Until one comes, all there is of it is a thread that sleeps. Loading
 * the library with VMPROF_ATTACH=1 in the environment does the same. Linux only. */
VMPROF_API vmprof_result vmprof_allow_attach(void);
/* The same for one visit, which must begin within 3 seconds; then the thread ends. It is for a VM
 * that a debugger can ask to make this call. */
VMPROF_API vmprof_result vmprof_allow_attach_once(void);

/* Pauses all threads' samples until the matching start. Pairs nest, recording or not. No sample is
 * being taken once stop returns. Start fails, with VMPROF_WRONG_STATE, only if it is unmatched. */
VMPROF_API void vmprof_stop_sampling(void);
VMPROF_API vmprof_result vmprof_start_sampling(void);

/* Whether a thread's waiting is recorded. `thread` is its pthread_t (Windows: its id), or 0 for the
 * caller. It is for all threads, but under VMPROF_REAL_TIME only for the one that enabled. Returns
 * how many threads have been chosen, or a negative vmprof_result if nothing changed. */
VMPROF_API int vmprof_watch_thread(uintptr_t thread, bool watch);

/* Adds a sentence to the report's line on trust, in this and every later recording. */
VMPROF_API vmprof_result vmprof_add_caveat(const char *sentence);

/* ---- Labels --------------------------------------------------------------------------------- */

/* A set of key-value pairs that samples carry. 0 is the empty set. */
typedef uint32_t vmprof_labels;

/* Gives `base` with one pair added or replaced. Sets live as long as the process. */
VMPROF_API vmprof_result vmprof_labels_with(vmprof_labels base, const char *key, const char *value,
                                            vmprof_labels *result);
/* Labels this thread's samples from now on, and returns the set to put back. Never fails. */
VMPROF_API vmprof_labels vmprof_labels_swap(vmprof_labels labels);

/* ---- A VM's own heap ------------------------------------------------------------------------ */

/* Under VMPROF_HEAP, what comes from malloc or mmap is sampled with no help. A VM that carves its
 * objects out of such memory can report each one, so that its own frames are charged for it. What
 * the calling module takes from malloc and mmap is then left out. Both calls take a few
 * instructions and never fail. The first may walk the VM's frames. An object that moves is freed
 * and allocated. */
VMPROF_API void vmprof_allocated(const void *block, size_t size);
/* Call it before the memory is used again. */
VMPROF_API void vmprof_freed(const void *block);

/* ---- Code objects --------------------------------------------------------------------------- */

/* Names a function of the VM. 0 is no code. */
typedef uint32_t vmprof_code;

/* What is copied of a code object. Texts are UTF-8. */
typedef struct {
    const char *kind; /* a string constant, or NULL for the VM's name */
    const char *name, *file;
    uint32_t line;
    const void *line_table; /* any bytes, handed back to vmprof_vm.line */
    size_t line_table_size;
} vmprof_code_info;

#define VMPROF_MAX_TEXT 4096 /* bytes in a kind, name or file */

/* Gives a code object a number that is never used again, before or during a recording. All of
 * `info` is copied. Only the name is required, and it may hold any characters. The kind is a word
 * of letters, digits and "_+-.", such as "lua" or "regex"; without one it is "vm". */
VMPROF_API vmprof_result vmprof_register_code(const vmprof_code_info *info, vmprof_code *code);
/* Frees a code object that no longer runs. The samples already taken keep its name. */
VMPROF_API vmprof_result vmprof_retire_code(vmprof_code code);

/* ---- The shadow stack ----------------------------------------------------------------------- */

/* The simplest way to show a VM's frames: a list of them for each thread, kept whether or not there
 * is a recording. These functions are all safe in a signal handler, and none can fail. */

/* One running call. Make it a local variable of the C function that interprets the call, and it
 * will be placed among the native frames. Its members are private. */
typedef struct vmprof_entry {
    const struct vmprof_entry *caller;
    vmprof_code code;
    volatile uint32_t line;
    uintptr_t seal; /* tells an entry from what has overwritten it */
} vmprof_entry;

/* A thread's whole list. NULL is the empty one. */
typedef const vmprof_entry *vmprof_stack;

/* Private. */
#if defined(_MSC_VER) && !defined(__clang__)
#define VMPROF_THREAD_LOCAL_ __declspec(thread)
#define VMPROF_IN_ORDER_() _ReadWriteBarrier()
#else
#if defined(__GLIBC__) ||                                                                          \
    defined(__FreeBSD__) /* whose other models allocate at a thread's first access */
#define VMPROF_THREAD_LOCAL_ __thread __attribute__((tls_model("initial-exec")))
#else
#define VMPROF_THREAD_LOCAL_ __thread
#endif
#define VMPROF_IN_ORDER_() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#endif
#define VMPROF_SEAL_(entry, caller, code) ((uintptr_t)(entry) + (uintptr_t)(caller) + (code))
#define VMPROF_SWITCHING_ ((vmprof_stack)1)
/* A DLL cannot export a thread-local variable, and macOS allocates at its first use. */
#if defined(_WIN32) || defined(__APPLE__)
VMPROF_API vmprof_stack *vmprof_stack_place_(void);
#define vmprof_current_stack_ (*vmprof_stack_place_())
#else
VMPROF_API extern VMPROF_THREAD_LOCAL_ vmprof_stack vmprof_current_stack_;
#endif

/* Makes `stack` this thread's. After longjmp or an exception, pass the entry that goes on running.
 * Samples of a stack whose entries have been overwritten are counted as lost. */
static inline void vmprof_restore_stack(vmprof_stack stack) {
    VMPROF_IN_ORDER_();
    vmprof_current_stack_ = stack;
    VMPROF_IN_ORDER_();
}

/* An entry whose code is 0 is left out of stacks. */
static inline void vmprof_enter(vmprof_entry *entry, vmprof_code code) {
    vmprof_stack caller = vmprof_current_stack_;
    entry->caller = caller;
    entry->code = code;
    entry->line = 0;
    entry->seal = VMPROF_SEAL_(entry, caller, code);
    vmprof_restore_stack(entry);
}

static inline void vmprof_set_line(vmprof_entry *entry, uint32_t line) {
    entry->line = line;
}

/* Leaves `entry`, and any call inside it that was never left. */
static inline void vmprof_leave(const vmprof_entry *entry) {
    vmprof_restore_stack(entry->caller);
}

/* Call before switching to another C stack, and restore the result once back. Meanwhile this
 * thread's samples show "[switching stacks]". */
static inline vmprof_stack vmprof_save_stack(void) {
    vmprof_stack saved = vmprof_current_stack_;
    vmprof_restore_stack(VMPROF_SWITCHING_);
    return saved;
}

/* The first thing that a new coroutine does. */
static inline void vmprof_empty_stack(void) {
    vmprof_restore_stack(NULL);
}

/* ---- JIT code ------------------------------------------------------------------------------- */

/* The bytes from `start` up to `end`, as offsets, run one line of a code object. A span that lies
 * inside an earlier one is a call that was inlined there. */
typedef struct {
    uint32_t start, end;
    vmprof_code code;
    uint32_t line; /* 0 if unknown */
} vmprof_jit_span;

/* The frame begins with the standard record of frame pointer and return address, which the frame
 * pointer points to. The standard prologue and epilogue are recognised. */
#define VMPROF_JIT_FRAME_POINTER 0u
/* Everything is as the call left it. */
#define VMPROF_JIT_NO_FRAME 1u

/* How to find the caller, from `offset` up to the next rule's. */
typedef struct {
    uint32_t offset;
    /* The caller's stack pointer minus ours, with the return address in the highest word between
     * them and the frame pointer left as the caller had it; or a VMPROF_JIT_ constant. */
    uint32_t frame_size;
} vmprof_jit_rule;

typedef struct {
    const void *start;
    size_t size;
    vmprof_code code;             /* names the block, and the bytes that no span covers */
    const vmprof_jit_span *spans; /* in order of start, callers first */
    size_t span_count;
    const vmprof_jit_rule *rules; /* in order, from 0; none means VMPROF_JIT_FRAME_POINTER */
    size_t rule_count;
} vmprof_jit_code;

#define VMPROF_MAX_INLINING 64 /* spans around one byte */

/* Adds a block of machine code, once it is written and before it runs. The tables are copied.
 * VMPROF_INVALID if it overlaps another block. From this function and the next, VMPROF_SYSTEM means
 * that the change was made, but an agent could not be told. */
VMPROF_API vmprof_result vmprof_jit_add(const vmprof_jit_code *block);
/* Removes the block that was added at `start`, before its memory is reused or unmapped. */
VMPROF_API vmprof_result vmprof_jit_remove(const void *start);

/* ---- JIT agents ----------------------------------------------------------------------------- */

/* An open agent names all JIT code for a system profiler, whether or not we are recording. */
typedef enum {
    VMPROF_PERF_MAP, /* /tmp/perf-PID.map */
    VMPROF_JITDUMP,  /* jit-PID.dump in $JITDUMPDIR, or else in /tmp */
    VMPROF_OPROFILE  /* through libopagent, loaded on demand */
} vmprof_agent;

/* Whether this system has what the agent needs. Never fails. */
VMPROF_API bool vmprof_agent_available(vmprof_agent agent);
/* Starts with the blocks added so far. VMPROF_UNSUPPORTED if the agent is not available. A forked
 * child gets a file of its own when it first adds or removes code, or calls this. */
VMPROF_API vmprof_result vmprof_agent_open(vmprof_agent agent);
/* Its file stays. VMPROF_SYSTEM means that it was closed, but could not be completed. */
VMPROF_API vmprof_result vmprof_agent_close(vmprof_agent agent);

/* ---- Tracebacks ----------------------------------------------------------------------------- */

typedef enum { VMPROF_INTERPRETED, VMPROF_JITTED, VMPROF_JITTED_INLINED } vmprof_execution;

typedef struct {
    vmprof_code code;
    vmprof_execution execution;
    uint32_t line;                  /* 0 if unknown */
    const char *kind, *name, *file; /* valid until the code is retired */
} vmprof_frame;

/* Gives this thread's shadow stack and JIT frames, innermost first, and returns how many it wrote.
 * `context` is a signal handler's ucontext_t, or NULL to start from the caller. It needs no
 * recording, never faults, and is safe in a signal handler, even after a crash. */
VMPROF_API size_t vmprof_traceback(const void *context, vmprof_frame *frames, size_t capacity);

/* ---- A VM's own walker ---------------------------------------------------------------------- */

typedef enum {
    VMPROF_WAIT_OTHER,
    VMPROF_WAIT_GIL, /* for the VM's global lock */
    VMPROF_WAIT_LOCK
} vmprof_wait;

/* One reading of one thread's VM frames. All vmprof_walk_ functions are safe in a signal handler.
 */
typedef struct vmprof_walk {
    /* Given to the walker. */
    uintptr_t thread;       /* its pthread_t (Windows: its id) */
    bool on_thread;         /* false: it sleeps and may wake, so use vmprof_walk_read() alone */
    uintptr_t stack_low;    /* its C stack can be read in place from here... */
    uintptr_t stack_high;   /* ...to here */
    uintptr_t wait_address; /* of the futex that it sleeps on, or 0 */
    bool asleep;            /* it waits for something, and was not interrupted */
    bool wants_name;        /* now and then, it is worth calling vmprof_walk_name_thread() */

    /* The walker may set these. */
    vmprof_labels labels;
    vmprof_wait wait;
    uintptr_t holder; /* the thread that holds what it waits for; `thread` to be asked again */
    /* In an event loop, a number that changes with each callback and is not 0. A step that sleeps,
     * or computes for long, is reported as blocking the loop. So leave it 0 while the loop idles.
     */
    uint64_t step;
} vmprof_walk;

typedef struct {
    size_t size;             /* sizeof(vmprof_vm) */
    const char *name;        /* the kind of its frames, such as "lua" */
    const char *description; /* such as "lua 5.4.6"; may be NULL */

    /* Reports the frames, innermost first. Runs in the signal handler, at any instruction, and on
     * the collector's thread for a thread that sleeps. Returns false if the frames are half built,
     * and the sample is then counted as lost. This and every later member may be NULL. */
    bool (*walk)(vmprof_walk *walk);

    /* Turns a frame's position into a line, later and on another thread. Without it, a position
     * is a line. */
    uint32_t (*line)(const vmprof_code_info *code, uint32_t position);

    /* Gives a described code object a fuller name than the handler could, likewise later. The
     * result need last only until the next call. */
    const char *(*full_name)(const vmprof_code_info *code);

    /* Hides the VM's plumbing. Called on the collector's thread for each native function of the
     * module that holds `own_address`; `symbol` may be NULL. Returns the name to show, or NULL.
     * Functions that share a name in brackets, such as "[garbage collection]", show as one. */
    const char *(*native_name)(const void *function, const char *symbol);
    const void *own_address; /* of any function in the VM */

    /* Called as each recording begins and ends, on the thread that does it. */
    void (*begin)(void);
    void (*end)(void);

    /* For a VM whose frames cannot be read at any instruction. Runs in the signal handler in place
     * of `walk`. True promises that this thread will soon call vmprof_safe_point(); after false,
     * the sample is taken at once, without this VM's frames. On Windows it runs on the sampler's
     * thread while this one is suspended, so it cannot use thread-local variables. */
    bool (*request_safe_point)(void);

    /* Counts the stacks that are on no thread, such as suspended tasks, with vmprof_walk_frame()
     * and vmprof_walk_suspended(). Runs on the collector's thread while the program runs on: within
     * milliseconds of a recording's start, as it ends, and in between as often as its cost allows.
     * Returns false, having reported nothing, if its last count still holds. With `anew` there is
     * no last count, and the numbers of described code objects are void. */
    bool (*survey)(vmprof_walk *walk, bool anew);
} vmprof_vm;

/* Adds a VM, before or during a recording, for the life of the process; `vm` must live as long.
 * VMPROF_WRONG_STATE if one of that name is there already. */
VMPROF_API vmprof_result vmprof_register_vm(const vmprof_vm *vm);

/* Takes the sample that this thread was asked for, if any. Safe in a signal handler; never fails.
 */
VMPROF_API void vmprof_safe_point(void);

/* Adds the next frame outwards. `anchor` is any address inside the C frame that runs it, which
 * places it among the native frames; 0 means the same C frame as its caller's. Returns false when
 * the walk has gone on for too long, and the walker should return true. */
VMPROF_API bool vmprof_walk_frame(vmprof_walk *walk, vmprof_code code, uint32_t position,
                                  uintptr_t anchor);
/* Gives the frame that was added last its anchor, if it has none, for a VM that learns of it only
 * further out. */
VMPROF_API void vmprof_walk_anchor(vmprof_walk *walk, uintptr_t anchor);
/* The anchor of a frame whose caller left the module that holds `own_address`, and called back. */
#define VMPROF_ANCHOR_CALLBACK ((uintptr_t)1)

typedef struct {
    uintptr_t low, high; /* where its running C frames lie, even on a coroutine's own stack */
    const uintptr_t *registers; /* those that calls preserve; none if it sleeps */
    size_t register_count;
} vmprof_native_state;

/* For a VM that keeps its state in C frames and registers. Valid until the walker returns. */
VMPROF_API const vmprof_native_state *vmprof_walk_native_state(vmprof_walk *walk);
#ifdef _WIN32
/* Walkers run on a thread of ours here, with the walk's thread suspended and `on_thread` true. This
 * is that thread's TEB, through which its thread-local storage is found. */
VMPROF_API const void *vmprof_walk_teb(vmprof_walk *walk);
#endif
/* Copies memory that may be gone. Never faults. */
VMPROF_API bool vmprof_walk_read(vmprof_walk *walk, const void *address, void *into, size_t size);

/* Off the thread, a page is copied once and then read from the copy. This drops the copies. A
 * walk that is both `asleep` and `on_thread`, as on Windows, reads through copies from then on.
 * A long `survey` should call it every few milliseconds: samples are written meanwhile. */
VMPROF_API void vmprof_walk_refresh(vmprof_walk *walk);
/* Gives the thread the VM's name for it, in place of the OS's. The name is copied, and cut to fit.
 */
VMPROF_API void vmprof_walk_name_thread(vmprof_walk *walk, const char *name);
#define VMPROF_THREAD_NAME_SIZE 64
/* In a survey: the frames reported since the last call are the stack of `count` tasks, which have
 * the walk's `labels` and belong to its `thread`. */
VMPROF_API void vmprof_walk_suspended(vmprof_walk *walk, uint32_t count);

/* For VMs that do not register their code: objects are known by address, and described at first
 * sight. Find gives 0 for one that has to be described; describe gives 0 when there is no room. */
VMPROF_API vmprof_code vmprof_walk_find_code(vmprof_walk *walk, const void *object);
VMPROF_API vmprof_code vmprof_walk_describe_code(vmprof_walk *walk, const void *object,
                                                 const vmprof_code_info *info);
/* VMPROF_SCRATCH_SIZE bytes to put a description together in: a handler has little stack. */
#define VMPROF_SCRATCH_SIZE ((size_t)256 * 1024)
VMPROF_API void *vmprof_walk_scratch(vmprof_walk *walk);
/* Call before a described object's memory is freed. Safe in a signal handler; never fails. */
VMPROF_API void vmprof_forget_code(const void *object);

/* ---- Native addresses ----------------------------------------------------------------------- */

typedef struct {
    char name[1024];    /* demangled, and cut to fit; "" if the function has no symbol */
    char file[1024];    /* "" without debug information, or without elfutils' libdw to read it */
    uint32_t line;      /* in that function; 0 if unknown */
    const char *module; /* the executable, library or "[jit]"; lives as long as the process */
} vmprof_native_info;

/* Describes an address in this process's compiled or JIT code, recording or not; VMPROF_INVALID for
 * any other. It may load libdw, and keeps the debug information that it has read. */
VMPROF_API vmprof_result vmprof_resolve_address(const void *address, vmprof_native_info *info);

#ifdef __cplusplus
}
#endif

#endif
