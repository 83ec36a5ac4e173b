/* Takes the messages out of a ring, whose writers it neither trusts nor waits for. */
#pragma once

#include <stdbool.h>

#include "recorder/ring.h"

/* Starts zeroed, but for its ring. */
typedef struct {
    vp_ring ring;
    uint32_t filling;    /* the half that the writers have: 0 or VP_SECOND_HALF */
    uint32_t at, end;    /* what is left to read of the other */
    uint64_t stalled_ns; /* since when the message there has been unfinished; or 0 */
    bool is_damaged;     /* something was passed over */
} vp_ring_reader;

typedef struct {
    /* Gets a copy of a message, followed by a NUL. False if it finds that unsound. */
    bool (*receive)(void *context, unsigned kind, void *message, size_t size);
    /* Called once the writers have been turned to the other half; may be NULL. */
    void (*await_writers)(void *context);
    void *context;
    void *copy; /* room for a half, and a word more */
} vp_ring_receiver;

/* Hands over, in order, what has been committed, and returns its size. It stops at a message that
 * is still being written, unless the writers `have_ended` or that has gone on for too long. */
size_t vp_ring_drain(vp_ring_reader *reader, const vp_ring_receiver *receiver, bool have_ended);
