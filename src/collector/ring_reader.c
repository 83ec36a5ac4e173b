#include "collector/ring_reader.h"

#include <string.h>

#include "platform/system.h"

/* A writer takes microseconds, but may lose its CPU on a crowded machine. If it does finish after
 * we have given up on it, the checksums catch what it spoils. */
#define LONGEST_STALL_NS VP_SECOND
/* Each false start costs a copy and a checksum, so damage must not be able to force many. */
enum { MOST_FALSE_STARTS = 16 };

typedef enum { READ, UNFINISHED, NO_MESSAGE, UNSOUND } outcome;

static outcome read_message(vp_ring_reader *reader, const vp_ring_receiver *receiver) {
    vp_message *message = vp_ring_at(&reader->ring, reader->at);
    uint32_t commit = atomic_load_explicit(&message->commit, memory_order_acquire);
    uint32_t size = atomic_load_explicit(&message->size, memory_order_relaxed);
    if (!commit)
        return UNFINISHED;
    if (size < sizeof *message || size % sizeof *message || size > reader->end - reader->at)
        return NO_MESSAGE;
    memcpy(receiver->copy, message, size);
    if (vp_ring_seal(receiver->copy, size, commit & UINT8_MAX) != commit)
        return UNSOUND;
    memset((char *)receiver->copy + size, 0, sizeof *message);
    memset(message, 0, size);
    reader->at += size;
    if (!receiver->receive(receiver->context, commit & UINT8_MAX, receiver->copy, size))
        reader->is_damaged = true;
    return READ;
}

static void pass_over(vp_ring_reader *reader, uint32_t size) {
    memset(vp_ring_at(&reader->ring, reader->at), 0, size);
    reader->at += size;
    reader->is_damaged = true;
}

static bool has_stalled_too_long(vp_ring_reader *reader) {
    uint64_t now = vp_monotonic_ns();
    if (!reader->stalled_ns)
        reader->stalled_ns = now;
    return now - reader->stalled_ns > LONGEST_STALL_NS;
}

/* False if it has to wait for a writer. Past anything unsound, it looks for a message at each word.
 */
static bool read_half(vp_ring_reader *reader, const vp_ring_receiver *receiver, bool have_ended) {
    bool is_searching = false;
    for (unsigned false_starts = 0; reader->at < reader->end;) {
        outcome result = read_message(reader, receiver);
        if (result == UNFINISHED && !is_searching && !have_ended && !has_stalled_too_long(reader))
            return false;
        is_searching = result != READ;
        reader->stalled_ns = 0;
        if (result == UNSOUND && ++false_starts > MOST_FALSE_STARTS)
            pass_over(reader, reader->end - reader->at);
        else if (result != READ)
            pass_over(reader, sizeof(vp_message));
    }
    return true;
}

size_t vp_ring_drain(vp_ring_reader *reader, const vp_ring_receiver *receiver, bool have_ended) {
    if (!read_half(reader, receiver, have_ended) ||
        atomic_load(reader->ring.next) == reader->filling)
        return 0;
    reader->at = reader->filling;
    reader->filling ^= VP_SECOND_HALF;
    uint32_t size = atomic_exchange(reader->ring.next, reader->filling) - reader->at;
    /* If the count itself is damaged, all that was written is still there to be found. */
    bool is_sound = size <= reader->ring.half_size && size % sizeof(vp_message) == 0;
    reader->end = reader->at + (is_sound ? size : reader->ring.half_size);
    if (receiver->await_writers)
        receiver->await_writers(receiver->context);
    read_half(reader, receiver, have_ended || !is_sound);
    return is_sound ? size : 0;
}
