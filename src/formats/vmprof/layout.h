/* What the writer and the reader of our format agree on. */
#pragma once

#include "profile/records.h"

#define VP_CHUNK_MAGIC "\x89VMP"

enum {
    VP_FORMAT_VERSION = 2,
    VP_CHUNK_RECORDS = 1,        /* the only kind so far */
    VP_MAX_CHUNK = (1 << 24) - 1 /* bytes, stored or expanded */
};

/* Offsets in a chunk's header. */
enum {
    VP_AT_VERSION = 4,
    VP_AT_CHECKSUM = 5, /* of all that follows it */
    VP_AT_KIND = 9,
    VP_AT_STREAM = 10,
    VP_AT_STORED = 18,
    VP_AT_EXPANDED = 21,
    VP_CHUNK_HEADER = 24
};

/* The first seven are numbered. Frames and stacks have columns of their own. */
typedef enum {
    VP_TAG_PROCESS,
    VP_TAG_THREAD,
    VP_TAG_MODULE,
    VP_TAG_FUNCTION,
    VP_TAG_LABEL_SET,
    VP_TAG_FRAME,
    VP_TAG_STACK,
    VP_TAG_RENAME,
    VP_TAG_STATUS,
    VP_TAG_EXIT,
    VP_TAG_MEMORY,
    VP_TAG_NOTE,
    VP_TAG_END,
    VP_TAG_REQUEST,
    VP_TAG_HEAP_CHANGE = 15,
    VP_TAG_HEAP_HOLDER,
} vp_tag;
enum { VP_NUMBERED_KINDS = VP_TAG_STACK + 1 };

enum {
    VP_COLUMN_RECORDS,
    VP_COLUMN_FRAMES,
    VP_COLUMN_STACK_PARENTS,
    VP_COLUMN_STACK_FRAMES,
    VP_COLUMN_SAMPLE_HEADS,
    VP_COLUMN_SAMPLE_STACKS,
    VP_COLUMN_SAMPLE_WEIGHTS,
    VP_COLUMN_SAMPLE_TIMES,
    VP_COLUMNS
};

/* A sample's head is its state, a flag for each field that follows, and whether it is timed. */
enum {
    VP_HEAD_STATE = 7,
    VP_HEAD_THREAD = 8,
    VP_HEAD_LABELS = 16,
    VP_HEAD_CAUSE = 32,
    VP_HEAD_TASKS = 64,
    VP_HEAD_REQUEST = 128,
    VP_HEAD_TIMED = 256
};

/* A heap change's head is its allocator, and a flag for each group of fields that follows. */
enum {
    VP_HEAP_ALLOCATOR = 3,
    VP_HEAP_TIME = 4,
    VP_HEAP_OWNER = 8,
    VP_HEAP_ALLOCATED = 16,
    VP_HEAP_HELD = 32,
    VP_HEAP_ALL_HELD = 64 /* all that was allocated, and no fields follow */
};

typedef struct {
    vp_id thread, labels;
    uint64_t time_us;
} vp_thread_history;

/* Values are stored as their difference from what came before, in the same chunk only. */
typedef struct {
    vp_id function, newest_frame, newest_stack, thread;
    uint64_t time_us;
    uint64_t weight_us[VP_HEAD_STATE + 1];
    vp_thread_history threads[64];
    vp_thread_history heap; /* of the last heap change */
    vp_id heap_stack;
    uint32_t sample_request, request; /* the numbers last used by a sample and by a request */
    uint64_t request_us;
} vp_chunk_history;

static inline vp_thread_history *vp_history_of(vp_chunk_history *history, vp_id thread) {
    vp_thread_history *slot = &history->threads[thread % 64];
    if (slot->thread != thread)
        *slot = (vp_thread_history){thread, 0, history->time_us};
    return slot;
}

static inline uint64_t vp_zigzag(uint64_t difference) {
    return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t vp_unzigzag(uint64_t code) {
    return code >> 1 ^ (0 - (code & 1));
}
