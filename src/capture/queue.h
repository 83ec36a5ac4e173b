/* Carries messages from any thread to the collector, in order and without a lock.
 *
 * It has two halves. Senders fill one from its start, while the collector reads the other. So it
 * can be large, and yet a calm program only ever touches its first few pages. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "profile/records.h"
#include "vmprof.h"

/* A frame as the handler saw it: two bits of kind, a code or module, and a position or address. */
typedef uint64_t vp_raw_frame;
typedef enum { VP_RAW_VM, VP_RAW_JIT, VP_RAW_JIT_INLINED, VP_RAW_NATIVE } vp_raw_kind;

static inline vp_raw_frame vp_raw(vp_raw_kind kind, uint32_t owner, uint32_t position) {
    return (uint64_t)kind << 62 | (uint64_t)owner << 32 | position;
}
static inline vp_raw_kind vp_raw_kind_of(vp_raw_frame frame) {
    return (vp_raw_kind)(frame >> 62);
}
static inline uint32_t vp_raw_owner(vp_raw_frame frame) {
    return (uint32_t)(frame >> 32) & ((1U << 30) - 1);
}

/* A native frame of no module, with one of these for its address. */
typedef enum { VP_MARK_TRUNCATED = 1, VP_MARK_UNKNOWN, VP_MARK_GENERATED, VP_MARK_NONE } vp_mark;

typedef enum {
    VP_MESSAGE_SAMPLE,
    VP_MESSAGE_CODE,
    VP_MESSAGE_CODE_GONE,
    VP_MESSAGE_THREAD_NAME,
    VP_MESSAGE_CHILD_KILLED
} vp_message_kind;

typedef struct {
    uint32_t size;
    vp_message_kind kind;
} vp_message;

typedef struct {
    vp_message header;
    uint64_t time_ns, weight_ns; /* monotonic */
    uintptr_t holder;
    uint64_t step;
    uint32_t thread;
    vmprof_labels labels;
    vp_state state; /* if AWAITING, the weight counts tasks, and the holder is their VM's number */
    uint32_t depth;
    vp_raw_frame frames[]; /* from the root */
} vp_sample_message;

typedef struct {
    vp_message header;
    const vmprof_vm *vm;
    const char *kind;
    vmprof_code code;
    uint32_t line, line_table_size;
    char bytes[]; /* the line table, then the name and the file with their NULs */
} vp_code_message;

typedef struct {
    vp_message header;
    vmprof_code code;
} vp_code_gone_message;

typedef struct {
    vp_message header;
    uint32_t thread;
    char name[VMPROF_THREAD_NAME_SIZE];
} vp_thread_name_message;

typedef struct {
    vp_message header;
    vp_exit exit; /* its time is monotonic */
} vp_child_killed_message;

enum { VP_QUEUE_HALF = 4 << 20 };

typedef struct {
    _Atomic uint32_t next; /* the offset of the free space; its top bit is the half */
    uint64_t halves[2][VP_QUEUE_HALF / sizeof(uint64_t)];
} vp_queue;

/* Room for a message, to be filled before leaving the gate; NULL if there is none. Safe in a signal
 * handler. */
void *vp_queue_send(vp_queue *queue, vp_message_kind kind, size_t size);

/* Hands over all that was sent before the call, and returns its size. For the collector. */
size_t vp_queue_drain(vp_queue *queue, void (*receive)(const vp_message *message));
