/* What goes through a ring, and how a walk's findings are put there. Messages hold no pointer that
 * the collector follows. Their times are monotonic, and their ids are as their own process knows
 * them. All safe in a signal handler. */
#pragma once

#include "platform/threads.h"
#include "profile/records.h"
#include "recorder/ring.h"
#include "walk/walk.h"

typedef enum {
    VP_MESSAGE_SAMPLE = 1,
    VP_MESSAGE_CODE,
    VP_MESSAGE_CODE_GONE,
    VP_MESSAGE_THREAD,      /* it has a clock now, or its waits are to be watched or left */
    VP_MESSAGE_THREAD_NAME, /* a VM's name for it */
    VP_MESSAGE_THREAD_END,
    VP_MESSAGE_CHILD_KILLED,
    VP_MESSAGE_LABELS,
    VP_MESSAGE_CAVEAT,
    VP_MESSAGE_REQUEST,
    /* Only for a collector in another process. */
    VP_MESSAGE_MODULE,
    VP_MESSAGE_SPAWNED, /* a process is about to run a program that should join the run */
    /* Only if the heap is sampled. */
    VP_MESSAGE_BLOCK,
    VP_MESSAGE_FREE,
    VP_MESSAGE_TEARDOWN, /* a free that does not count if the program is about to end */
    VP_MESSAGE_UNMAP,
    VP_MESSAGE_HEAP_END, /* the heap is to be left as it is now */
    VP_MESSAGE_HOLDER,   /* the path from a root to the block at an address */
} vp_message_kind;

typedef struct {
    vp_message header;
    uint64_t time_ns, weight_ns, tid;
    /* A thread that timed a call itself gives its start, and its own handle as the holder. */
    uint64_t began_ns;
    uint64_t holder, step;
    vmprof_labels labels;
    uint16_t state; /* if it is VP_STATE_AWAITING, the weight counts tasks, and the holder is the
                       number of their walker */
    uint16_t truncated;
    uint32_t request, depth;
    uint32_t perf_map_size; /* as in vp_walk */
    vp_raw_frame frames[];  /* from the root */
} vp_sample_message;

typedef struct {
    vp_message header;
    vmprof_code code;
    uint32_t line, line_table_size;
    char bytes[]; /* the line table; then the name, file, kind and walker's name with their NULs */
} vp_code_message;

typedef struct {
    vp_message header;
    uint64_t tid, handle, time_ns;
    uint64_t from_cpu_ns; /* its CPU time up to here is not ours to account for */
    uint32_t slot, watched;
} vp_thread_message;

typedef struct {
    vp_message header;
    uint64_t tid, time_ns, cpu_ns;
    char name[VP_THREAD_NAME_SIZE]; /* the OS's */
} vp_thread_end_message;

typedef struct {
    vp_message header;
    uint64_t pid, time_ns, signal;
} vp_child_killed_message;

typedef struct {
    vp_message header;
    uint64_t start_ns, end_ns;
    vmprof_labels labels;
    uint32_t number;
} vp_request_message;

/* The mean distance between samples of the heap, where they are densest. A line that holds 100 MiB
 * then has 400 of them, and a standard error of 5%. */
enum { VP_HEAP_INTERVAL = 256 << 10 };

typedef enum {
    VP_BLOCK_PYTHON,
    VP_BLOCK_REPORTED, /* by vmprof_allocated() */
    VP_BLOCK_MALLOC,
    /* The rest are anonymous mappings. */
    VP_BLOCK_MAPPING,
    VP_BLOCK_FIXED_MAPPING,
    VP_BLOCK_POOL, /* it has no swap set aside, as is the way of allocators */
    VP_BLOCK_KINDS
} vp_block_kind;

typedef struct {
    vp_message header;
    uint64_t time_ns, tid, address, size;
    uint32_t interval; /* its chance of being sampled was its size over this */
    uint32_t kind;
    uint32_t module; /* that called the allocator */
    vmprof_labels labels;
    uint32_t depth;
    vp_raw_frame frames[]; /* from the root */
} vp_block_message;

typedef struct {
    vp_message header;
    uint64_t time_ns, address;
    uint64_t size, resident_bytes; /* of what is unmapped; the second is 0 if unknown */
} vp_heap_event_message;

/* For the other kinds: the number of a code, thread, set of labels, module or process, and bytes.
 */
typedef struct {
    vp_message header;
    uint64_t number;
    uint32_t size;
    char bytes[]; /* followed by a NUL */
} vp_bytes_message;

/* Each is false if there was no room. `message` is copied, apart from its header. */
bool vp_send(const vp_ring *ring, vp_message_kind kind, const void *message, size_t size);
bool vp_send_bytes(const vp_ring *ring, vp_message_kind kind, uint64_t number, const void *bytes,
                   size_t size);

/* The context of a walk whose client is made of the three functions below. */
typedef struct {
    vp_ring ring;
    vmprof_code first_code; /* of the range that it numbers code objects in */
    atomic_uint described;
} vp_sender;

vmprof_code vp_send_code(vp_walk *walk, const void *object, const vmprof_code_info *info);
void vp_send_code_gone(vp_walk *walk, vmprof_code code);
void vp_send_thread_name(vp_walk *walk, const char *name);

/* Sends the walk's stack, with the time, weight and state of `sample`. */
bool vp_send_stack(const vp_walk *walk, const vp_sample_message *sample);
