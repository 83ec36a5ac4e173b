/* Runs in the signal handler. */
#include "recorder/ring.h"

#include "recorder/read_section.h"

#define SECOND_HALF (1U << 31)

static vp_message *message_at(vp_queue *queue, uint32_t place) {
    return (vp_message *)((char *)queue->halves[place >= SECOND_HALF] + (place & ~SECOND_HALF));
}

void *vp_queue_send(vp_queue *queue, vp_message_kind kind, size_t size) {
    size = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    uint32_t place = atomic_load(&queue->next);
    do {
        if ((place & ~SECOND_HALF) + size > VP_QUEUE_HALF)
            return NULL;
    } while (!atomic_compare_exchange_weak(&queue->next, &place, place + (uint32_t)size));
    vp_message *message = message_at(queue, place);
    *message = (vp_message){(uint32_t)size, kind};
    return message;
}

size_t vp_queue_drain(vp_queue *queue, void (*receive)(const vp_message *message)) {
    uint32_t start = atomic_load(&queue->next) & SECOND_HALF;
    uint32_t end = atomic_exchange(&queue->next, start ^ SECOND_HALF);
    vp_read_sections_wait();
    for (uint32_t place = start; place < end; place += message_at(queue, place)->size)
        receive(message_at(queue, place));
    return end - start;
}
