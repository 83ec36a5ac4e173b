/* Carries messages from any thread to the collector, in order and without a lock.
 *
 * It has two halves. Senders fill one from its start, while the collector reads the other. So it
 * can be large, and yet a calm program only ever touches its first few pages. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "profile/records.h"
#include "walk/frame.h"
#include "walk/walker.h"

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
    vp_walker *vm;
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
