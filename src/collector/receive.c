/* Turns a ring's messages into records. Each is a copy, and is checked before it is used. */
#include "collector/collector.h"
#include "collector/delays.h"
#include "collector/generated.h"
#include "collector/heap.h"
#include "collector/pacing.h"
#include "collector/perf_clocks.h"
#include "collector/short_lives.h"
#include "collector/steps.h"
#include "collector/tasks.h"
#include "collector/timed_waits.h"
#include "collector/waits.h"
#include "platform/system.h"

typedef struct {
    vp_tracked_process *process;
    bool from_recorder; /* and not from a walk of the collector's own in another process */
    uint64_t now_ns;
} delivery;

/* A message about a thread can come without the one that announced it, if the ring was full. */
static vp_tracked_thread *thread_for(const delivery *from, uint64_t tid) {
    vp_tracked_thread *thread = vp_process_thread(from->process, tid);
    if (thread || !tid)
        return thread;
    return vp_process_add_thread(from->process, (vp_target_thread){tid, .slot = VP_NO_SLOT},
                                 from->now_ns, 0);
}

static bool check_frames(const delivery *from, vp_raw_frame *frames, size_t depth,
                         vp_perf_moment moment) {
    vp_target *target = from->process->target;
    moment.time_ns = vp_plausible_time(from->process->collector, moment.time_ns, from->now_ns);
    uint32_t given = 0, own = 0;
    for (vp_raw_frame *frame = frames; frame < frames + depth; frame++) {
        uint32_t module = vp_raw_owner(*frame), position = (uint32_t)*frame;
        if (vp_raw_kind_of(*frame) != VP_RAW_NATIVE)
            continue;
        if (vp_raw_address_of(*frame)) {
            *frame = vp_generated_name(from->process, vp_raw_address_of(*frame), moment);
            continue;
        }
        if (!module && (position < VP_MARK_TRUNCATED || position > VP_MARK_NONE))
            return false;
        if (!module || !from->from_recorder || !target->methods->translate_module)
            continue;
        if (module != given)
            own = target->methods->translate_module(target, module);
        given = module;
        *frame = vp_raw(VP_RAW_NATIVE, own, own ? position : VP_MARK_UNKNOWN);
    }
    return true;
}

static void receive_running(const delivery *from, vp_tracked_thread *thread,
                            const vp_sample_message *message, vp_sample sample) {
    sample.weight_ns = vp_short_lives_weigh(from->process, thread, sample);
    thread->sampled_ns += sample.weight_ns;
    vp_pacing_note_sample(thread, sample.weight_ns, message->began_ns);
    if (!thread->stack) {
        thread->first = sample;
        from->process->met_newcomer = true;
    }
    thread->stack = sample.stack;
    thread->stack_ns = sample.time_ns;
    thread->request = sample.request;
    thread->sampled_since_poll_ns += sample.time_ns > thread->seen_ns ? sample.weight_ns : 0;
    from->process->cpu_ns += sample.weight_ns;
    /* A call reports its own time without a CPU. */
    if (!message->began_ns)
        vp_delay_note_sample(thread, sample);
    vp_step_ran(from->process, thread, message, sample);
    vp_wait_ran(from->process, thread, message, sample);
}

static bool receive_sample(const delivery *from, vp_sample_message *message, size_t size) {
    /* No clock leaves a thread alone for this long, and no scan finds this many tasks. */
    const uint64_t heaviest = 3600 * VP_SECOND, most_tasks = 1 << 24;
    vp_tracked_process *process = from->process;
    bool counts_tasks = size >= sizeof *message && message->state == VP_STATE_AWAITING;
    bool is_timed_wait =
        size >= sizeof *message && message->began_ns && message->state != VP_STATE_RUNNING;
    if (size < sizeof *message || message->state >= VP_STATES ||
        message->depth >
            VP_MIN((size - sizeof *message) / sizeof(vp_raw_frame), (size_t)VP_MAX_FRAMES) ||
        message->weight_ns > (counts_tasks    ? most_tasks
                              : is_timed_wait ? from->now_ns
                                              : heaviest) ||
        !check_frames(from, message->frames, message->depth,
                      (vp_perf_moment){message->time_ns, message->perf_map_size}))
        return false;
    vp_tracked_thread *thread = thread_for(from, message->tid);
    if (!thread)
        return false;
    if (process->collector->flags & VMPROF_NO_LOOPS)
        message->step = 0;
    if (!counts_tasks)
        vp_heap_note_sample(process, thread, message);
    process->output.truncated += message->truncated != 0;
    vp_sample sample = {.time_ns =
                            vp_plausible_time(process->collector, message->time_ns, from->now_ns),
                        .weight_ns = message->weight_ns,
                        .stack = vp_stream_stack(process, message->frames, message->depth),
                        .labels = vp_stream_labels(process, message->labels, NULL),
                        .request = message->request};
    if (counts_tasks) {
        vp_tasks_found(process, thread, (unsigned)message->holder, sample);
    } else if (message->state == VP_STATE_RUNNING) {
        receive_running(from, thread, message, sample);
    } else if (message->began_ns) {
        vp_timed_wait_ended(process, thread, message, sample);
    } else if (message->state == VP_STATE_RUNNABLE) {
        vp_wait_woke(process, thread, message, sample);
    } else {
        vp_timed_wait_found(thread, message);
        vp_wait_found(process, thread, (vp_state)message->state, sample,
                      (uintptr_t)message->holder);
        vp_step_slept(thread, message);
    }
    return true;
}

/* No address space is larger. */
#define LARGEST_BLOCK ((uint64_t)1 << 48)

static bool receive_block(const delivery *from, vp_block_message *message, size_t size) {
    if (size < sizeof *message || message->kind >= VP_BLOCK_KINDS || !message->size ||
        message->size > LARGEST_BLOCK || message->interval < VP_HEAP_INTERVAL ||
        message->interval > 64 * VP_HEAP_INTERVAL ||
        message->depth >
            VP_MIN((size - sizeof *message) / sizeof(vp_raw_frame), (size_t)VP_MAX_FRAMES) ||
        (message->kind >= VP_BLOCK_MAPPING && message->address > LARGEST_BLOCK) ||
        !check_frames(from, message->frames, message->depth, (vp_perf_moment){message->time_ns}))
        return false;
    vp_raw_frame caller = vp_raw(VP_RAW_NATIVE, message->module, VP_MARK_UNKNOWN);
    check_frames(from, &caller, 1, (vp_perf_moment){message->time_ns});
    message->module = vp_raw_owner(caller);
    message->time_ns = vp_plausible_time(from->process->collector, message->time_ns, from->now_ns);
    vp_tracked_thread *thread = thread_for(from, message->tid);
    if (thread)
        vp_heap_allocate(from->process, thread, message);
    return thread;
}

static bool receive_heap_event(const delivery *from, vp_message_kind kind,
                               vp_heap_event_message *message, size_t size) {
    if (size < sizeof *message)
        return false;
    message->time_ns = vp_plausible_time(from->process->collector, message->time_ns, from->now_ns);
    /* A call of munmap() that is bound to fail is sent too. */
    if (kind != VP_MESSAGE_UNMAP ||
        (message->size && message->size <= LARGEST_BLOCK && message->address <= LARGEST_BLOCK &&
         !(message->address % VP_PAGE)))
        vp_heap_receive(from->process, kind, message);
    return true;
}

static bool receive_code(const delivery *from, const vp_code_message *message, size_t size) {
    if (size < sizeof *message || message->code < VP_FIRST_DESCRIBED_CODE ||
        message->line_table_size > size - offsetof(vp_code_message, bytes))
        return false;
    const char *texts[4], *next = message->bytes + message->line_table_size;
    for (size_t i = 0; i < VP_COUNT(texts); next += strlen(next) + 1) {
        if (next >= (const char *)message + size || strlen(next) >= VP_MAX_NAME)
            return false;
        texts[i++] = next;
    }
    vp_target *target = from->process->target;
    vmprof_code_info info = {texts[2],      texts[0],       texts[1],
                             message->line, message->bytes, message->line_table_size};
    char file[VMPROF_MAX_TEXT];
    bool is_generated = !strcmp(texts[3], VP_KIND_JIT);
    if (is_generated && target->methods->locate_generated)
        target->methods->locate_generated(target, &info, file);
    vp_codes_add(&from->process->codes, message->code, info,
                 is_generated ? NULL : target->methods->namer(target, texts[3]));
    return true;
}

static bool receive_thread(const delivery *from, const vp_thread_message *message, size_t size) {
    vp_tracked_process *process = from->process;
    if (size < sizeof *message || message->slot >= process->target->shared.capacity.threads)
        return false;
    vp_tracked_thread *thread = vp_process_thread(process, message->tid);
    /* The OS has given its id to a new one. */
    if (thread && thread->ended) {
        thread->gone = true;
        thread = NULL;
    }
    if (!thread)
        thread = vp_process_add_thread(
            process, (vp_target_thread){message->tid},
            vp_plausible_time(process->collector, message->time_ns, from->now_ns),
            message->from_cpu_ns);
    if (!thread)
        return false;
    thread->reach.slot = message->slot;
    thread->watched = message->watched;
    thread->accounted_ns = VP_MAX(thread->accounted_ns, message->from_cpu_ns);
    vp_process_set_handle(process, thread, (uintptr_t)message->handle);
    vp_perf_publish(process, thread);
    return true;
}

static bool receive_child_killed(const delivery *from, const vp_child_killed_message *message,
                                 size_t size) {
    if (size < sizeof *message)
        return false;
    uint64_t time_ns = vp_plausible_time(from->process->collector, message->time_ns, from->now_ns);
    vp_stream_exit(
        &from->process->collector->stream,
        (vp_exit){(uint32_t)message->pid, time_ns, VP_ENDING_KILLED, (int32_t)message->signal});
    return true;
}

static bool receive_request(const delivery *from, const vp_request_message *message, size_t size) {
    if (size < sizeof *message || message->start_ns > message->end_ns)
        return false;
    uint64_t end_ns = vp_plausible_time(from->process->collector, message->end_ns, from->now_ns);
    vp_stream_request(from->process,
                      (vp_request){.time_ns = end_ns,
                                   .duration_ns = end_ns - VP_MIN(message->start_ns, end_ns),
                                   .labels = vp_stream_labels(from->process, message->labels, NULL),
                                   .number = message->number});
    return true;
}

static void receive_name(const delivery *from, const vp_bytes_message *message) {
    vp_tracked_thread *thread = thread_for(from, message->number);
    if (!thread)
        return;
    thread->named_by_vm = true;
    vp_stream_name(from->process, thread, message->bytes);
}

static bool receive_thread_end(const delivery *from, vp_thread_end_message *message, size_t size) {
    vp_tracked_process *process = from->process;
    vp_tracked_thread *thread = size >= sizeof *message ? thread_for(from, message->tid) : NULL;
    if (!thread)
        return false;
    message->name[sizeof message->name - 1] = 0;
    if (!thread->named_by_vm)
        vp_stream_name(process, thread, message->name);
    vp_perf_stop(process, thread);
    vp_short_lives_add_thread(process, thread, message->cpu_ns);
    vp_wait_charge(process, thread, false, false);
    vp_wait_end(process, thread,
                vp_plausible_time(process->collector, message->time_ns, from->now_ns),
                message->cpu_ns - VP_MIN(thread->cpu_ns, message->cpu_ns));
    thread->ended = true;
    return true;
}

static bool receive_bytes(const delivery *from, vp_message_kind kind, vp_bytes_message *message,
                          size_t size) {
    vp_tracked_process *process = from->process;
    if (size < sizeof *message || message->size >= size - offsetof(vp_bytes_message, bytes))
        return false;
    message->bytes[message->size] = 0;
    if (kind == VP_MESSAGE_CODE_GONE)
        vp_codes_retire(&process->codes, (vmprof_code)message->number);
    else if (kind == VP_MESSAGE_LABELS)
        vp_stream_define_labels(process, (vmprof_labels)message->number, message->bytes,
                                message->size);
    else if (kind == VP_MESSAGE_CAVEAT)
        vp_stream_caveat(process, message->bytes);
    else if (kind == VP_MESSAGE_HOLDER)
        vp_heap_hold(process, (uintptr_t)message->number, message->bytes);
    else
        receive_name(from, message);
    return true;
}

static bool receive(void *context, unsigned kind, void *message, size_t size) {
    const delivery *from = context;
    vp_target *target = from->process->target;
    switch (kind) {
    case VP_MESSAGE_SAMPLE:
        return receive_sample(from, message, size);
    case VP_MESSAGE_CODE:
        return receive_code(from, message, size);
    case VP_MESSAGE_THREAD:
        return receive_thread(from, message, size);
    case VP_MESSAGE_THREAD_END:
        return receive_thread_end(from, message, size);
    case VP_MESSAGE_CHILD_KILLED:
        return receive_child_killed(from, message, size);
    case VP_MESSAGE_REQUEST:
        return receive_request(from, message, size);
    case VP_MESSAGE_BLOCK:
        return receive_block(from, message, size);
    case VP_MESSAGE_FREE:
    case VP_MESSAGE_TEARDOWN:
    case VP_MESSAGE_UNMAP:
    case VP_MESSAGE_HEAP_END:
        return receive_heap_event(from, (vp_message_kind)kind, message, size);
    case VP_MESSAGE_HOLDER:
    case VP_MESSAGE_CODE_GONE:
    case VP_MESSAGE_THREAD_NAME:
    case VP_MESSAGE_LABELS:
    case VP_MESSAGE_CAVEAT:
        return receive_bytes(from, (vp_message_kind)kind, message, size);
    default:
        return !target->methods->receive ||
               target->methods->receive(target, (vp_message_kind)kind, message, size);
    }
}

static void await_writers(void *context) {
    delivery *from = context;
    vp_target *target = from->process->target;
    if (from->from_recorder && target->methods->await_writers)
        target->methods->await_writers(target);
    from->now_ns = vp_monotonic_ns();
}

size_t vp_process_drain(vp_tracked_process *process) {
    vp_collector *collector = process->collector;
    vp_target *target = process->target;
    delivery from = {process, true, vp_monotonic_ns()};
    vp_ring_receiver receiver = {receive, await_writers, &from, collector->message};
    size_t size =
        target->has_recorder ? vp_ring_drain(&process->reader, &receiver, process->has_ended) : 0;
    if (target->source) {
        from.from_recorder = false;
        vp_ring_drain(&collector->walk_reader, &receiver, true);
    }
    return size;
}
