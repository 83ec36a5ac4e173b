/* Runs in the signal handler. */
/* Code objects that are known by their address, from first sight until they die. */
#include "base/map.h"
#include "recorder/labels.h"
#include "recorder/read_section.h"
#include "recorder/recording.h"
#include "recorder/vm/jit.h"
#include "recorder/vms.h"

static atomic_uint described;

/* Most objects die undescribed, and this tells so without entering the gate. */
static atomic_bool *mark_of(const void *object) {
    static atomic_bool marks[1 << 14];
    return &marks[vp_hash((uintptr_t)object) % VP_COUNT(marks)];
}

static void send_gone(vmprof_code code) {
    vp_code_gone_message *gone =
        code ? vp_queue_send(&vp_shared->queue, VP_MESSAGE_CODE_GONE, sizeof *gone) : NULL;
    if (gone)
        gone->code = code;
}

static char *add_text(char *next, const char *text, size_t length) {
    memcpy(next, text, length);
    next[length] = 0;
    return next + length + 1;
}

static vmprof_code describe(vp_walk *walk, const void *object, const vmprof_code_info *info) {
    size_t name_length = strnlen(info->name, VP_MAX_NAME - 1);
    size_t file_length = strnlen(info->file, VP_MAX_NAME - 1), table_size = info->line_table_size;
    vp_code_message *message =
        vp_queue_send(&vp_shared->queue, VP_MESSAGE_CODE,
                      sizeof *message + table_size + name_length + file_length + 2);
    if (!message)
        return 0;
    message->vm = walk->walker;
    message->kind = info->kind;
    message->code = VP_FIRST_DESCRIBED_CODE + atomic_fetch_add(&described, 1) % VP_DESCRIBED_CODES;
    message->line = info->line;
    message->line_table_size = (uint32_t)table_size;
    memcpy(message->bytes, info->line_table, table_size);
    add_text(add_text(message->bytes + table_size, info->name, name_length), info->file,
             file_length);
    atomic_store(mark_of(object), true);
    return message->code;
}

static void retire(vp_walk *walk, vmprof_code code) {
    (void)walk;
    send_gone(code);
}

static void name_thread(vp_walk *walk, const char *name) {
    vp_thread_name_message *message =
        vp_queue_send(&vp_shared->queue, VP_MESSAGE_THREAD_NAME, sizeof *message);
    if (!message)
        return;
    add_text(message->name, name, strnlen(name, sizeof message->name - 1));
    message->thread = ((vp_thread_slot *)walk->setup.context)->clock.token;
}

vp_walk_client vp_ring_client = {describe, retire, name_thread, vp_jit_find};

void vp_begin_walk(vp_walk *walk, const vmprof_walk *given, vp_thread_slot *thread) {
    vp_walk_setup setup = {&vp_ring_client,
                           thread,
                           &vp_own_walkers,
                           given->on_thread ? &vp_shared->handlers_codes
                                            : &vp_shared->collectors_codes,
                           NULL,
                           vp_shared->copies,
                           !(vp_shared->flags & VMPROF_NO_NATIVE),
                           vp_jit_is_used(),
                           atomic_load(&vp_python_labels_variable)};
    vp_walk_begin(walk, &setup, given, thread ? thread->tid : 0);
}

vp_sample_message *vp_walk_send(vp_walk *walk) {
    uint32_t depth = vp_walk_depth(walk);
    vp_sample_message *sample = vp_queue_send(&vp_shared->queue, VP_MESSAGE_SAMPLE,
                                              sizeof *sample + depth * sizeof(vp_raw_frame));
    if (!sample)
        return NULL;
    if (vp_walk_steps(walk) > depth)
        atomic_fetch_add(&vp_shared->truncated, 1);
    sample->labels = walk->given.labels;
    sample->holder = walk->given.holder;
    sample->step = vp_shared->flags & VMPROF_NO_LOOPS ? 0 : walk->given.step;
    sample->depth = vp_walk_merge(walk, sample->frames);
    return sample;
}

static void vp_forget_code_in(vp_code_cache *cache, uintptr_t object) {
    for (vmprof_code code; (code = vp_code_cache_remove(cache, object));)
        send_gone(code);
}

void vmprof_forget_code(const void *object) {
    vp_read_section pass;
    if (!atomic_load(mark_of(object)) || !vp_read_section_enter(&pass))
        return;
    vp_forget_code_in(&vp_shared->handlers_codes, (uintptr_t)object);
    vp_forget_code_in(&vp_shared->collectors_codes, (uintptr_t)object);
    vp_read_section_leave(&pass);
}
