/* Runs in the signal handler. */
#include "recorder/messages.h"

bool vp_send(const vp_ring *ring, vp_message_kind kind, const void *message, size_t size) {
    vp_message *room = vp_ring_reserve(ring, size);
    if (!room)
        return false;
    memcpy(room + 1, (const vp_message *)message + 1, size - sizeof *room);
    vp_ring_commit(room, size, kind);
    return true;
}

bool vp_send_bytes(const vp_ring *ring, vp_message_kind kind, uint64_t number, const void *bytes,
                   size_t size) {
    size_t whole_size = sizeof(vp_bytes_message) + size + 1;
    vp_bytes_message *message = vp_ring_reserve(ring, whole_size);
    if (!message)
        return false;
    message->number = number;
    message->size = (uint32_t)size;
    memcpy(message->bytes, bytes, size);
    vp_ring_commit(message, whole_size, kind);
    return true;
}

static vp_sender *sender_of(const vp_walk *walk) {
    return walk->setup.context;
}

vmprof_code vp_send_code(vp_walk *walk, const void *object, const vmprof_code_info *info) {
    (void)object;
    vp_sender *sender = sender_of(walk);
    const char *texts[] = {info->name, info->file, info->kind, walk->walker->name};
    size_t lengths[VP_COUNT(texts)], size = sizeof(vp_code_message) + info->line_table_size;
    for (size_t i = 0; i < VP_COUNT(texts); i++) {
        lengths[i] = strnlen(texts[i], VP_MAX_NAME - 1);
        size += lengths[i] + 1;
    }
    vp_code_message *message = vp_ring_reserve(&sender->ring, size);
    if (!message)
        return 0;
    vmprof_code code =
        sender->first_code + atomic_fetch_add(&sender->described, 1) % VP_DESCRIBED_CODES;
    message->code = code;
    message->line = info->line;
    message->line_table_size = (uint32_t)info->line_table_size;
    memcpy(message->bytes, info->line_table, info->line_table_size);
    char *next = message->bytes + info->line_table_size;
    for (size_t i = 0; i < VP_COUNT(texts); next += lengths[i++] + 1)
        memcpy(next, texts[i], lengths[i]);
    vp_ring_commit(message, size, VP_MESSAGE_CODE);
    return code;
}

void vp_send_code_gone(vp_walk *walk, vmprof_code code) {
    vp_send_bytes(&sender_of(walk)->ring, VP_MESSAGE_CODE_GONE, code, "", 0);
}

void vp_send_thread_name(vp_walk *walk, const char *name) {
    vp_send_bytes(&sender_of(walk)->ring, VP_MESSAGE_THREAD_NAME, walk->tid, name,
                  strnlen(name, VP_THREAD_NAME_SIZE - 1));
}

bool vp_send_stack(const vp_walk *walk, const vp_sample_message *sample) {
    uint32_t depth = vp_walk_depth(walk);
    size_t size = sizeof *sample + depth * sizeof(vp_raw_frame);
    vp_sample_message *message = vp_ring_reserve(&sender_of(walk)->ring, size);
    if (!message)
        return false;
    message->time_ns = sample->time_ns;
    message->weight_ns = sample->weight_ns;
    message->state = sample->state;
    message->tid = walk->tid;
    message->began_ns = sample->began_ns;
    message->holder = sample->holder ? sample->holder : walk->given.holder;
    message->step = walk->given.step;
    message->labels = walk->given.labels;
    message->request = walk->request;
    message->perf_map_size = walk->perf_map_size;
    message->truncated = vp_walk_steps(walk) > depth;
    message->depth = vp_walk_merge(walk, message->frames);
    vp_ring_commit(message, size, VP_MESSAGE_SAMPLE);
    return true;
}
