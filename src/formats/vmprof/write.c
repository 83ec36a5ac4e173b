#include "formats/vmprof/vmprof.h"

#include <string.h>
#include <time.h>
#include <zlib.h>

#include "base/intern.h"
#include "formats/vmprof/layout.h"

/* About 70 KiB of deflate state. Columns of small numbers gain little from a longer search. */
enum { LEVEL = 2, WINDOW_BITS = 13, MEMORY_LEVEL = 6 };
/* A chunk is written at this size, which bounds the writer's memory and what a torn chunk loses. */
enum { FULL_CHUNK = 64 << 10 };
/* A Huffman table takes tens of bytes, so a shorter column or chunk would not repay one. */
enum { OWN_BLOCK = 1024, WORTH_DEFLATING = 256 };
/* Few programs are sampled in more source files, and a collision only repeats a path. */
enum { SOURCE_SLOTS = 1024 };

typedef struct {
    uint64_t hash;
    vp_id function;
} source_slot;

typedef struct {
    vp_sink sink;
    vp_output *output;
    z_stream deflater;
    uint64_t stream, sequence;
    vp_id counts[VP_NUMBERED_KINDS], bases[VP_NUMBERED_KINDS];
    uint64_t carried_ns[VP_HEAD_STATE + 1];
    vp_chunk_history history;
    vp_buffer columns[VP_COLUMNS], record, chunk;
    source_slot sources[SOURCE_SLOTS]; /* a function of each recent source file and folder */
} writer;

static void put_little(uint8_t *at, uint64_t value, int size) {
    for (int i = 0; i < size; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

static size_t pending_size(const writer *self) {
    size_t size = 0;
    for (int i = 0; i < VP_COLUMNS; i++)
        size += self->columns[i].size;
    return size;
}

static bool deflate_part(writer *self, const vp_buffer *part, int how) {
    if (!part->size && how == Z_NO_FLUSH)
        return !part->failed;
    self->deflater.next_in = part->bytes;
    self->deflater.avail_in = (uInt)part->size;
    return !part->failed &&
           deflate(&self->deflater, how) == (how == Z_FINISH ? Z_STREAM_END : Z_OK);
}

static bool write_chunk(writer *self, vp_error *error) {
    vp_buffer *preface = &self->record;
    vp_buffer_add_varint(preface, self->sequence++);
    for (int kind = 0; kind < VP_NUMBERED_KINDS; kind++)
        vp_buffer_add_varint(preface, self->bases[kind]);
    for (int i = 0; i < VP_COLUMNS; i++)
        vp_buffer_add_varint(preface, self->columns[i].size);
    size_t expanded = preface->size + pending_size(self), room = expanded + expanded / 4 + 256;
    if (room > VP_MAX_CHUNK)
        return vp_fail(error, "a record is too large for the file format");
    uint8_t *chunk = vp_buffer_room(&self->chunk, VP_CHUNK_HEADER + room);
    if (!chunk)
        return vp_fail_memory(error);

    deflateReset(&self->deflater);
    self->deflater.next_out = chunk + VP_CHUNK_HEADER;
    self->deflater.avail_out = (uInt)room;
    deflateParams(&self->deflater, expanded < WORTH_DEFLATING ? 0 : LEVEL, Z_DEFAULT_STRATEGY);
    bool ok = deflate_part(self, preface, Z_NO_FLUSH);
    /* A long column is worth a Huffman table of its own. */
    for (int i = 0; ok && i < VP_COLUMNS; i++)
        ok = deflate_part(self, &self->columns[i],
                          i == VP_COLUMNS - 1                  ? Z_FINISH
                          : self->columns[i].size >= OWN_BLOCK ? Z_BLOCK
                                                               : Z_NO_FLUSH);
    if (!ok)
        return vp_fail_memory(error);

    size_t size = VP_CHUNK_HEADER + self->deflater.total_out;
    memcpy(chunk, VP_CHUNK_MAGIC, sizeof VP_CHUNK_MAGIC);
    chunk[VP_AT_VERSION] = VP_FORMAT_VERSION;
    chunk[VP_AT_KIND] = VP_CHUNK_RECORDS;
    put_little(chunk + VP_AT_STREAM, self->stream, 8);
    put_little(chunk + VP_AT_STORED, self->deflater.total_out, 3);
    put_little(chunk + VP_AT_EXPANDED, expanded, 3);
    put_little(chunk + VP_AT_CHECKSUM, crc32(0, chunk + VP_AT_KIND, (uInt)size - VP_AT_KIND), 4);
    return self->output->write(self->output, chunk, size, error);
}

static void flush(vp_sink *sink) {
    writer *self = (writer *)sink;
    bool pending = pending_size(self) || self->record.failed;
    for (int i = 0; i < VP_COLUMNS; i++)
        pending |= self->columns[i].failed;
    if (!sink->failed && pending)
        sink->failed = !write_chunk(self, &sink->error);
    for (int i = 0; i < VP_COLUMNS; i++)
        self->columns[i].size = 0;
    self->record.size = 0;
    memcpy(self->bases, self->counts, sizeof self->bases);
    self->history = (vp_chunk_history){.newest_frame = self->bases[VP_TAG_FRAME],
                                       .newest_stack = self->bases[VP_TAG_STACK]};
}

static void flush_if_full(writer *self) {
    if (pending_size(self) >= FULL_CHUNK)
        flush(&self->sink);
}

static void put(writer *self, int column, uint64_t value) {
    vp_buffer_add_varint(&self->columns[column], value);
}

static void put_number(writer *self, uint64_t value) {
    vp_buffer_add_varint(&self->record, value);
}

static void put_text(writer *self, const char *text) {
    vp_buffer_add(&self->record, text, strlen(text) + 1);
}

static void end_record(writer *self, vp_tag tag) {
    put(self, VP_COLUMN_RECORDS, tag);
    put(self, VP_COLUMN_RECORDS, self->record.size);
    vp_buffer_add(&self->columns[VP_COLUMN_RECORDS], self->record.bytes, self->record.size);
    self->record.size = 0;
    if ((int)tag < VP_NUMBERED_KINDS)
        self->counts[tag]++;
    flush_if_full(self);
}

static void add_process(vp_sink *sink, const vp_process *process) {
    writer *self = (writer *)sink;
    /* The stream's ID must be unique, and two forked children can make their writers at the same
     * address in the same clock tick. */
    if (!self->sequence)
        self->stream = vp_hash(self->stream + process->pid);
    put_number(self, process->pid);
    put_number(self, process->parent_pid);
    put_text(self, process->command);
    put_text(self, process->vm);
    put_text(self, process->clock);
    put_number(self, process->start_ns);
    put_number(self, process->asked_period_ns);
    put_number(self, process->period_ns);
    put_number(self, process->flags);
    end_record(self, VP_TAG_PROCESS);
}

static void add_thread(vp_sink *sink, const vp_thread *thread) {
    writer *self = (writer *)sink;
    put_number(self, thread->process);
    put_number(self, thread->tid);
    put_text(self, thread->name);
    end_record(self, VP_TAG_THREAD);
}

static void add_module(vp_sink *sink, const vp_module *module) {
    writer *self = (writer *)sink;
    put_text(self, module->path);
    put_text(self, module->build_id);
    end_record(self, VP_TAG_MODULE);
}

/* How many functions ago `hash` was first seen, or 0 if this function is the first to have it. */
static vp_id recall(writer *self, uint64_t hash) {
    source_slot *slot = &self->sources[hash % SOURCE_SLOTS];
    vp_id id = self->counts[VP_TAG_FUNCTION] + 1;
    if (!slot->function || slot->hash != hash)
        *slot = (source_slot){hash, id};
    return id - slot->function;
}

/* Paths would be most of a short recording, so each borrows from an earlier function's. */
static void put_source(writer *self, const vp_function *function) {
    const char *file = function->file;
    uint64_t hash =
        vp_hash(vp_hash_bytes(function->kind, strlen(function->kind)) + function->module);
    hash = vp_hash(vp_hash(hash + function->source_hash) + vp_hash_bytes(file, strlen(file)));
    vp_id distance = recall(self, hash);
    put_number(self, distance);
    if (distance)
        return;
    size_t shared = VP_MIN(strlen(file), VP_MAX_NAME);
    for (; shared; shared--) {
        if (file[shared - 1] == '/' || file[shared - 1] == '\\')
            distance = recall(self, vp_hash_bytes(file, shared));
        if (distance)
            break;
    }
    put_number(self, distance);
    put_number(self, shared);
    put_text(self, file + shared);
    put_text(self, function->kind);
    put_number(self, function->module);
    put_number(self, function->source_hash);
}

static void add_function(vp_sink *sink, const vp_function *function) {
    writer *self = (writer *)sink;
    put_source(self, function);
    put_text(self, function->name);
    put_number(self, function->line);
    end_record(self, VP_TAG_FUNCTION);
}

static void add_frame(vp_sink *sink, const vp_frame *frame) {
    writer *self = (writer *)sink;
    bool more = frame->address || frame->flags;
    put(self, VP_COLUMN_FRAMES, vp_zigzag((uint64_t)frame->function - self->history.function));
    put(self, VP_COLUMN_FRAMES, (uint64_t)frame->line << 1 | more);
    if (more) {
        put(self, VP_COLUMN_FRAMES, frame->address);
        put(self, VP_COLUMN_FRAMES, frame->flags);
    }
    self->history.function = frame->function;
    self->counts[VP_TAG_FRAME]++;
    flush_if_full(self);
}

/* Records are mostly used in the order of their definition, so a reference is stored relative to
 * the newest one used. */
static void put_reference(writer *self, int column, vp_id id, vp_id *newest) {
    put(self, column, id > *newest ? (uint64_t)(id - *newest) * 2 - 1 : (uint64_t)id * 2);
    *newest = VP_MAX(*newest, id);
}

static void add_stack(vp_sink *sink, const vp_stack *stack) {
    writer *self = (writer *)sink;
    vp_id id = ++self->counts[VP_TAG_STACK];
    put(self, VP_COLUMN_STACK_PARENTS, id - stack->parent);
    put_reference(self, VP_COLUMN_STACK_FRAMES, stack->frame, &self->history.newest_frame);
    flush_if_full(self);
}

static void add_label_set(vp_sink *sink, const vp_label_set *set) {
    writer *self = (writer *)sink;
    put_number(self, set->count);
    for (uint32_t i = 0; i < set->count; i++) {
        put_text(self, set->labels[i].key);
        put_text(self, set->labels[i].value);
    }
    end_record(self, VP_TAG_LABEL_SET);
}

static void add_sample(vp_sink *sink, const vp_sample *sample) {
    writer *self = (writer *)sink;
    vp_chunk_history *history = &self->history;
    vp_thread_history *thread = vp_history_of(history, sample->thread);
    unsigned state = sample->state & VP_HEAD_STATE;
    unsigned head = state | (sample->thread != history->thread ? VP_HEAD_THREAD : 0) |
                    (sample->labels != thread->labels ? VP_HEAD_LABELS : 0) |
                    (sample->cause_thread || sample->cause_stack ? VP_HEAD_CAUSE : 0) |
                    (sample->tasks ? VP_HEAD_TASKS : 0) | (sample->request ? VP_HEAD_REQUEST : 0) |
                    (sample->is_timed ? VP_HEAD_TIMED : 0);
    put(self, VP_COLUMN_SAMPLE_HEADS, head);
    if (head & VP_HEAD_THREAD)
        put(self, VP_COLUMN_SAMPLE_HEADS, history->thread = sample->thread);
    if (head & VP_HEAD_LABELS)
        put(self, VP_COLUMN_SAMPLE_HEADS, thread->labels = sample->labels);
    if (head & VP_HEAD_CAUSE) {
        put(self, VP_COLUMN_SAMPLE_HEADS, sample->cause_thread);
        put(self, VP_COLUMN_SAMPLE_HEADS, sample->cause_stack);
    }
    if (head & VP_HEAD_TASKS)
        put(self, VP_COLUMN_SAMPLE_HEADS, sample->tasks);
    if (head & VP_HEAD_REQUEST) {
        put(self, VP_COLUMN_SAMPLE_HEADS,
            vp_zigzag((uint64_t)sample->request - history->sample_request));
        history->sample_request = sample->request;
    }
    put_reference(self, VP_COLUMN_SAMPLE_STACKS, sample->stack, &history->newest_stack);

    /* What rounding takes from one sample goes to the next, so that totals stay right. */
    self->carried_ns[state] += sample->weight_ns;
    uint64_t weight_us = self->carried_ns[state] / VP_MICROSECOND;
    uint64_t time_us = sample->time_ns / VP_MICROSECOND;
    self->carried_ns[state] %= VP_MICROSECOND;
    put(self, VP_COLUMN_SAMPLE_WEIGHTS, vp_zigzag(weight_us - history->weight_us[state]));
    put(self, VP_COLUMN_SAMPLE_TIMES, vp_zigzag(time_us - thread->time_us - weight_us));
    history->weight_us[state] = weight_us;
    history->time_us = thread->time_us = time_us;
    flush_if_full(self);
}

static void rename_thread(vp_sink *sink, vp_id thread, const char *name) {
    writer *self = (writer *)sink;
    put_number(self, thread);
    put_text(self, name);
    end_record(self, VP_TAG_RENAME);
}

static void add_status(vp_sink *sink, const vp_status *status) {
    writer *self = (writer *)sink;
    put_number(self, status->process);
    put_number(self, status->time_ns);
    put_number(self, status->os_cpu_ns);
    put_number(self, status->collector_cpu_ns);
    put_number(self, status->truncated);
    put_number(self, status->ending);
    put_number(self, (uint32_t)status->code);
    put_number(self, status->cut_off);
    put_number(self, VP_LOST_REASONS);
    for (int reason = 0; reason < VP_LOST_REASONS; reason++)
        put_number(self, status->lost[reason]);
    if (status->heap.interval_bytes) {
        put_number(self, status->heap.interval_bytes);
        put_number(self, status->heap.began_ns);
        put_number(self, status->heap.resident_bytes);
        put_number(self, status->heap.dropped_blocks);
        put_number(self, status->heap.dropped_frees);
    }
    end_record(self, VP_TAG_STATUS);
}

static void add_exit(vp_sink *sink, const vp_exit *seen) {
    writer *self = (writer *)sink;
    put_number(self, seen->pid);
    put_number(self, seen->time_ns);
    put_number(self, seen->ending);
    put_number(self, (uint32_t)seen->code);
    end_record(self, VP_TAG_EXIT);
}

static void add_memory(vp_sink *sink, const vp_memory_use *use) {
    writer *self = (writer *)sink;
    put_number(self, use->process);
    put_number(self, use->time_ns);
    put_number(self, use->resident_bytes);
    end_record(self, VP_TAG_MEMORY);
}

static void add_request(vp_sink *sink, const vp_request *request) {
    writer *self = (writer *)sink;
    vp_chunk_history *history = &self->history;
    uint64_t time_us = request->time_ns / VP_MICROSECOND;
    put_number(self, request->process);
    put_number(self, request->labels);
    put_number(self, vp_zigzag((uint64_t)request->number - history->request));
    put_number(self, vp_zigzag(time_us - history->request_us));
    put_number(self, time_us - (request->time_ns - request->duration_ns) / VP_MICROSECOND);
    history->request = request->number;
    history->request_us = time_us;
    end_record(self, VP_TAG_REQUEST);
}

static void add_note(vp_sink *sink, const vp_note *note) {
    writer *self = (writer *)sink;
    put_number(self, note->process);
    put_text(self, note->key);
    put_text(self, note->value);
    end_record(self, VP_TAG_NOTE);
}

static void put_amount(writer *self, vp_heap_amount amount) {
    put_number(self, vp_zigzag((uint64_t)amount.bytes));
    put_number(self, vp_zigzag((uint64_t)amount.blocks));
    put_number(self, vp_zigzag((uint64_t)amount.variance));
}

static bool is_any(vp_heap_amount amount) {
    return amount.bytes || amount.blocks || amount.variance;
}

static void add_heap_change(vp_sink *sink, const vp_heap_change *change) {
    writer *self = (writer *)sink;
    vp_thread_history *last = &self->history.heap;
    vp_thread_history now = {change->thread, change->labels, change->time_ns / VP_MICROSECOND};
    bool all_held = !memcmp(&change->held, &change->allocated, sizeof change->held);
    unsigned head = change->allocator | (now.time_us != last->time_us ? VP_HEAP_TIME : 0) |
                    (now.thread != last->thread || now.labels != last->labels ? VP_HEAP_OWNER : 0) |
                    (is_any(change->allocated) ? VP_HEAP_ALLOCATED : 0) |
                    (all_held               ? VP_HEAP_ALL_HELD
                     : is_any(change->held) ? VP_HEAP_HELD
                                            : 0);
    put_number(self, head);
    if (head & VP_HEAP_TIME)
        put_number(self, vp_zigzag(now.time_us - last->time_us));
    if (head & VP_HEAP_OWNER) {
        put_number(self, now.thread);
        put_number(self, now.labels);
    }
    put_number(self, vp_zigzag((uint64_t)change->stack - self->history.heap_stack));
    if (head & VP_HEAP_ALLOCATED)
        put_amount(self, change->allocated);
    if (head & VP_HEAP_HELD)
        put_amount(self, change->held);
    *last = now;
    self->history.heap_stack = change->stack;
    end_record(self, VP_TAG_HEAP_CHANGE);
}

static void add_heap_holder(vp_sink *sink, const vp_heap_holder *holder) {
    writer *self = (writer *)sink;
    put_number(self, holder->thread);
    put_number(self, holder->stack);
    put_number(self, holder->labels);
    put_number(self, holder->bytes);
    put_text(self, holder->path);
    end_record(self, VP_TAG_HEAP_HOLDER);
}

static bool finish(vp_sink *sink, vp_error *error) {
    writer *self = (writer *)sink;
    end_record(self, VP_TAG_END);
    flush(sink);
    bool ok = !sink->failed;
    if (!ok)
        *error = sink->error;
    deflateEnd(&self->deflater);
    for (int i = 0; i < VP_COLUMNS; i++)
        vp_buffer_free(&self->columns[i]);
    vp_buffer_free(&self->record);
    vp_buffer_free(&self->chunk);
    free(self);
    return ok;
}

vp_sink *vp_vmprof_writer(vp_output *output) {
    static const vp_sink_methods methods = {
        add_process,   add_thread,      add_module,      add_function, add_frame, add_stack,
        add_label_set, add_sample,      rename_thread,   add_status,   add_exit,  add_memory,
        add_note,      add_heap_change, add_heap_holder, add_request,  flush,     finish};
    writer *self = calloc(1, sizeof *self);
    if (!self || deflateInit2(&self->deflater, LEVEL, Z_DEFLATED, -WINDOW_BITS, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) != Z_OK) {
        free(self);
        return NULL;
    }
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    self->stream =
        vp_hash((uint64_t)now.tv_sec * VP_SECOND + (uint64_t)now.tv_nsec) + (uintptr_t)self;
    self->sink.methods = &methods;
    self->output = output;
    return &self->sink;
}

bool vp_vmprof_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                     vp_error *error) {
    (void)options;
    return vp_profile_write(profile, vp_vmprof_writer(output), error);
}
