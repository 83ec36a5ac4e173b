#include "formats/vmprof/stream.h"

#include <string.h>

#include "base/buffer.h"

/* A run of consecutive records. The sink's number for the stream's record `first` is at `index`. */
typedef struct {
    uint64_t first;
    size_t index;
} run;

/* Each torn chunk leaves a gap in the numbers, and starts a new run. */
typedef struct {
    VP_ARRAY(vp_id) ids; /* 0 where the record needed a lost one */
    VP_ARRAY(run) runs;
    uint64_t count; /* the stream's, gaps included */
    uint64_t kept;  /* the records up to this one have the same number in the sink */
} numbering;

typedef struct {
    const char *kind, *file;
    vp_id module;
    uint64_t hash;
} source;

struct vp_stream {
    vp_decoding *decoding;
    numbering numbers[VP_NUMBERED_KINDS];
    VP_ARRAY(source) sources; /* one a function that reached the sink */
    vp_map source_of;         /* by the sink's number for the function; plus one */
    uint64_t sequence, statuses, lost;
    vp_status first_status; /* of its first process, which is charged with `lost` */
    bool ended, malformed, out_of_memory;
};

typedef struct {
    const uint8_t *next, *end;
    bool *malformed;
} cursor;

static uint64_t get(cursor *from) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && from->next < from->end; shift += 7) {
        value |= (uint64_t)(*from->next & 0x7f) << shift;
        if (*from->next++ < 0x80)
            return value;
    }
    *from->malformed = true;
    return 0;
}

static const char *get_text(cursor *from) {
    const uint8_t *text = from->next, *end = memchr(text, 0, (size_t)(from->end - text));
    *from->malformed |= !end;
    from->next = end ? end + 1 : from->end;
    return end ? (const char *)text : "";
}

static cursor get_part(cursor *from, uint64_t size) {
    if (size > (size_t)(from->end - from->next)) {
        *from->malformed = true;
        size = 0;
    }
    from->next += size;
    return (cursor){from->next - size, from->next, from->malformed};
}

static bool has_more(const cursor *from) {
    return from->next < from->end && !*from->malformed;
}

static vp_id search_runs(const numbering *known, uint64_t number) {
    size_t low = 0, high = known->runs.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(known->runs.items[middle].first <= number ? &low : &high) = middle;
    }
    if (!high || number < known->runs.items[low].first)
        return 0;
    run found = known->runs.items[low];
    size_t end = high < known->runs.count ? known->runs.items[high].index : known->ids.count;
    return number - found.first < end - found.index
               ? known->ids.items[found.index + (number - found.first)]
               : 0;
}

/* The sink's number for a record; 0 if it was lost. */
static vp_id find(const vp_stream *self, vp_tag kind, uint64_t number) {
    const numbering *known = &self->numbers[kind];
    return number <= known->kept ? (vp_id)number : search_runs(known, number);
}

/* Gives the stream's next number to a record. True if it is `whole`, and goes to the sink. */
static bool define(vp_stream *self, vp_tag kind, bool whole) {
    numbering *known = &self->numbers[kind];
    whole = whole && !self->malformed;
    known->kept +=
        whole && known->kept == known->count && known->count == self->decoding->counts[kind];
    known->count++;
    self->out_of_memory |=
        !vp_array_push(&known->ids, whole ? self->decoding->counts[kind] + 1 : 0);
    self->decoding->counts[kind] += whole;
    self->decoding->damaged |= !whole;
    return whole;
}

static void read_process(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_process process;
    process.pid = (uint32_t)get(from);
    process.parent_pid = (uint32_t)get(from);
    process.command = get_text(from);
    process.vm = get_text(from);
    process.clock = get_text(from);
    process.start_ns = get(from);
    process.asked_period_ns = get(from);
    process.period_ns = get(from);
    process.flags = (uint32_t)get(from);
    if (define(self, VP_TAG_PROCESS, true))
        sink->methods->process(sink, &process);
    if (!self->first_status.process)
        self->first_status.process = self->decoding->counts[VP_TAG_PROCESS];
}

static void read_thread(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_thread thread = {find(self, VP_TAG_PROCESS, get(from))};
    thread.tid = get(from);
    thread.name = get_text(from);
    if (define(self, VP_TAG_THREAD, thread.process))
        sink->methods->thread(sink, &thread);
}

static void read_module(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_module module = {get_text(from)};
    module.build_id = get_text(from);
    if (define(self, VP_TAG_MODULE, true))
        sink->methods->module(sink, &module);
}

static source earlier_source(const vp_stream *self, uint64_t distance) {
    vp_id id = find(self, VP_TAG_FUNCTION, self->numbers[VP_TAG_FUNCTION].count + 1 - distance);
    uint64_t place = vp_map_get(&self->source_of, id);
    return place ? self->sources.items[place - 1] : (source){0};
}

/* It has no file if it builds on a function that was lost. */
static source read_source(vp_stream *self, cursor *from) {
    uint64_t distance = get(from);
    if (distance)
        return earlier_source(self, distance);
    distance = get(from);
    const char *like = distance ? earlier_source(self, distance).file : "";
    uint64_t shared = get(from);
    const char *rest = get_text(from);
    source found = {vp_intern_text(&self->decoding->texts, get_text(from))};
    found.module = find(self, VP_TAG_MODULE, get(from));
    found.hash = get(from);
    self->malformed |= shared > VP_MAX_NAME || (like && shared && memchr(like, 0, shared));
    if (!like || self->malformed)
        return (source){0};
    vp_buffer path = {0};
    vp_buffer_add(&path, like, shared);
    vp_buffer_add_text(&path, rest);
    found.file = vp_intern_text(&self->decoding->texts, vp_buffer_text(&path));
    self->out_of_memory |= !found.kind || !found.file || path.failed;
    vp_buffer_free(&path);
    return self->out_of_memory ? (source){0} : found;
}

static void read_function(vp_stream *self, cursor *from, vp_sink *sink) {
    source found = read_source(self, from);
    vp_function function = {found.kind, get_text(from), found.file, 0, found.module, found.hash};
    function.line = (uint32_t)get(from);
    if (!define(self, VP_TAG_FUNCTION, found.file) || !found.file)
        return;
    self->decoding->expanded += strlen(found.file) + strlen(found.kind);
    sink->methods->function(sink, &function);
    self->out_of_memory |=
        !vp_array_push(&self->sources, found) ||
        !vp_map_put(&self->source_of, self->decoding->counts[VP_TAG_FUNCTION], self->sources.count);
}

static void read_label_set(vp_stream *self, cursor *from, vp_sink *sink) {
    VP_ARRAY(vp_label) labels = {0};
    for (uint64_t left = get(from); left && !self->malformed; left--) {
        vp_label label = {get_text(from)};
        label.value = get_text(from);
        self->out_of_memory |= !vp_array_push(&labels, label);
    }
    if (define(self, VP_TAG_LABEL_SET, true))
        sink->methods->label_set(sink, &(vp_label_set){labels.items, (uint32_t)labels.count});
    vp_array_free(&labels);
}

static void read_rename(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_id thread = find(self, VP_TAG_THREAD, get(from));
    if (thread)
        sink->methods->rename_thread(sink, thread, get_text(from));
}

static void read_status(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_status status = {find(self, VP_TAG_PROCESS, get(from))};
    status.time_ns = get(from);
    status.os_cpu_ns = get(from);
    status.collector_cpu_ns = get(from);
    status.truncated = get(from);
    status.ending = (vp_ending)get(from);
    status.code = (int32_t)(uint32_t)get(from);
    status.cut_off = get(from);
    for (uint64_t reasons = get(from), i = 0; i < reasons && !self->malformed; i++)
        status.lost[i < VP_LOST_REASONS ? i : VP_LOST_UNSAMPLED] += get(from);
    if (has_more(from)) {
        status.heap.interval_bytes = get(from);
        status.heap.began_ns = get(from);
        status.heap.resident_bytes = get(from);
        status.heap.dropped_blocks = get(from);
        status.heap.dropped_frees = get(from);
    }
    if (!status.process)
        return;
    if (status.process == self->first_status.process)
        self->first_status = status;
    self->statuses++;
    sink->methods->status(sink, &status);
}

static void read_exit(vp_stream *self, cursor *from, vp_sink *sink) {
    (void)self;
    vp_exit seen = {(uint32_t)get(from)};
    seen.time_ns = get(from);
    seen.ending = (vp_ending)get(from);
    seen.code = (int32_t)(uint32_t)get(from);
    sink->methods->exit(sink, &seen);
}

static void read_memory(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_memory_use use = {find(self, VP_TAG_PROCESS, get(from))};
    use.time_ns = get(from);
    use.resident_bytes = get(from);
    if (use.process)
        sink->methods->memory(sink, &use);
}

static void read_note(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_note note = {find(self, VP_TAG_PROCESS, get(from))};
    note.key = get_text(from);
    note.value = get_text(from);
    sink->methods->note(sink, &note);
}

static void read_request(vp_stream *self, cursor *from, vp_chunk_history *history, vp_sink *sink) {
    vp_request request = {.process = find(self, VP_TAG_PROCESS, get(from))};
    request.labels = find(self, VP_TAG_LABEL_SET, get(from));
    request.number = history->request += (uint32_t)vp_unzigzag(get(from));
    history->request_us += vp_unzigzag(get(from));
    request.time_ns = history->request_us * VP_MICROSECOND;
    request.duration_ns = get(from) * VP_MICROSECOND;
    if (request.process && !self->malformed)
        sink->methods->request(sink, &request);
}

static void read_records(vp_stream *self, cursor *from, vp_chunk_history *history, vp_sink *sink) {
    static void (*const readers[])(vp_stream *, cursor *, vp_sink *) = {
        [VP_TAG_PROCESS] = read_process,     [VP_TAG_THREAD] = read_thread,
        [VP_TAG_MODULE] = read_module,       [VP_TAG_FUNCTION] = read_function,
        [VP_TAG_LABEL_SET] = read_label_set, [VP_TAG_RENAME] = read_rename,
        [VP_TAG_STATUS] = read_status,       [VP_TAG_EXIT] = read_exit,
        [VP_TAG_MEMORY] = read_memory,       [VP_TAG_NOTE] = read_note};
    while (has_more(from) && self->decoding->expanded <= self->decoding->limit) {
        uint64_t tag = get(from);
        cursor record = get_part(from, get(from));
        self->ended |= tag == VP_TAG_END;
        if (tag == VP_TAG_REQUEST)
            read_request(self, &record, history, sink);
        else if (tag < VP_COUNT(readers) && readers[tag])
            readers[tag](self, &record, sink);
    }
}

static void read_frames(vp_stream *self, cursor *from, vp_chunk_history *history, vp_sink *sink) {
    while (has_more(from)) {
        history->function += (vp_id)vp_unzigzag(get(from));
        uint64_t line = get(from);
        vp_frame frame = {find(self, VP_TAG_FUNCTION, history->function), (uint32_t)(line >> 1)};
        if (line & 1) {
            frame.address = (uint32_t)get(from);
            frame.flags = (uint32_t)get(from);
        }
        if (define(self, VP_TAG_FRAME, frame.function))
            sink->methods->frame(sink, &frame);
    }
}

static vp_id get_reference(cursor *from, vp_id *newest) {
    uint64_t code = get(from);
    return code & 1 ? *newest += (vp_id)(code / 2 + 1) : (vp_id)(code / 2);
}

static void read_stacks(vp_stream *self, cursor *columns, vp_chunk_history *history,
                        vp_sink *sink) {
    while (has_more(&columns[VP_COLUMN_STACK_PARENTS])) {
        uint64_t parent =
            self->numbers[VP_TAG_STACK].count + 1 - get(&columns[VP_COLUMN_STACK_PARENTS]);
        vp_id frame = get_reference(&columns[VP_COLUMN_STACK_FRAMES], &history->newest_frame);
        vp_stack stack = {find(self, VP_TAG_STACK, parent), find(self, VP_TAG_FRAME, frame)};
        if (define(self, VP_TAG_STACK, stack.frame && (stack.parent || !parent)))
            sink->methods->stack(sink, &stack);
    }
}

static void read_samples(vp_stream *self, cursor *columns, vp_chunk_history *history,
                         vp_sink *sink) {
    for (cursor *heads = &columns[VP_COLUMN_SAMPLE_HEADS]; has_more(heads);) {
        uint64_t head = get(heads);
        vp_sample sample = {.state = head & VP_HEAD_STATE, .is_timed = (head & VP_HEAD_TIMED) != 0};
        if (head & VP_HEAD_THREAD)
            history->thread = (vp_id)get(heads);
        vp_thread_history *thread = vp_history_of(history, history->thread);
        if (head & VP_HEAD_LABELS)
            thread->labels = (vp_id)get(heads);
        if (head & VP_HEAD_CAUSE) {
            sample.cause_thread = find(self, VP_TAG_THREAD, get(heads));
            sample.cause_stack = find(self, VP_TAG_STACK, get(heads));
        }
        if (head & VP_HEAD_TASKS)
            sample.tasks = get(heads) & VP_MAX_TASKS;
        if (head & VP_HEAD_REQUEST)
            sample.request = history->sample_request += (uint32_t)vp_unzigzag(get(heads));
        vp_id stack = get_reference(&columns[VP_COLUMN_SAMPLE_STACKS], &history->newest_stack);
        uint64_t *weight_us = &history->weight_us[sample.state];
        *weight_us += vp_unzigzag(get(&columns[VP_COLUMN_SAMPLE_WEIGHTS]));
        thread->time_us += *weight_us + vp_unzigzag(get(&columns[VP_COLUMN_SAMPLE_TIMES]));
        history->time_us = thread->time_us;

        sample.time_ns = thread->time_us * VP_MICROSECOND;
        sample.weight_ns = *weight_us * VP_MICROSECOND;
        sample.thread = find(self, VP_TAG_THREAD, history->thread);
        sample.stack = find(self, VP_TAG_STACK, stack);
        sample.labels = find(self, VP_TAG_LABEL_SET, thread->labels);
        self->malformed |= sample.state >= VP_STATES;
        if (!sample.thread || (stack && !sample.stack) || (thread->labels && !sample.labels))
            self->lost++;
        else if (!self->malformed)
            sink->methods->sample(sink, &sample);
    }
}

/* Turns the three numbers into the sink's. False if one of their records was lost. */
static bool find_site(vp_stream *self, vp_id *thread, vp_id *stack, vp_id *labels) {
    bool has_stack = *stack, has_labels = *labels;
    *thread = find(self, VP_TAG_THREAD, *thread);
    *stack = find(self, VP_TAG_STACK, *stack);
    *labels = find(self, VP_TAG_LABEL_SET, *labels);
    bool whole = *thread && (*stack || !has_stack) && (*labels || !has_labels);
    self->decoding->damaged |= !whole;
    return whole && !self->malformed;
}

static vp_heap_amount get_amount(cursor *from) {
    vp_heap_amount amount = {(int64_t)vp_unzigzag(get(from))};
    amount.blocks = (int64_t)vp_unzigzag(get(from));
    amount.variance = (int64_t)vp_unzigzag(get(from));
    return amount;
}

static void read_heap_change(vp_stream *self, cursor *from, vp_chunk_history *history,
                             vp_sink *sink) {
    vp_thread_history *last = &history->heap;
    uint64_t head = get(from);
    if (head & VP_HEAP_TIME)
        last->time_us += vp_unzigzag(get(from));
    if (head & VP_HEAP_OWNER) {
        last->thread = (vp_id)get(from);
        last->labels = (vp_id)get(from);
    }
    history->heap_stack += (vp_id)vp_unzigzag(get(from));
    vp_heap_change change = {last->time_us * VP_MICROSECOND, last->thread, history->heap_stack,
                             last->labels, (vp_allocator)(head & VP_HEAP_ALLOCATOR)};
    if (head & VP_HEAP_ALLOCATED)
        change.allocated = get_amount(from);
    if (head & (VP_HEAP_HELD | VP_HEAP_ALL_HELD))
        change.held = head & VP_HEAP_HELD ? get_amount(from) : change.allocated;
    if (find_site(self, &change.thread, &change.stack, &change.labels))
        sink->methods->heap_change(sink, &change);
}

static void read_heap_holder(vp_stream *self, cursor *from, vp_sink *sink) {
    vp_heap_holder holder = {(vp_id)get(from)};
    holder.stack = (vp_id)get(from);
    holder.labels = (vp_id)get(from);
    holder.bytes = get(from);
    holder.path = get_text(from);
    if (find_site(self, &holder.thread, &holder.stack, &holder.labels))
        sink->methods->heap_holder(sink, &holder);
}

/* These records refer to stacks, so they are read in a second pass over their column. */
static void read_heap(vp_stream *self, cursor *from, vp_chunk_history *history, vp_sink *sink) {
    while (has_more(from)) {
        uint64_t tag = get(from);
        cursor record = get_part(from, get(from));
        if (tag == VP_TAG_HEAP_CHANGE)
            read_heap_change(self, &record, history, sink);
        else if (tag == VP_TAG_HEAP_HOLDER)
            read_heap_holder(self, &record, sink);
    }
}

static void forget(vp_stream *self) {
    for (int kind = 0; kind < VP_NUMBERED_KINDS; kind++) {
        vp_array_free(&self->numbers[kind].ids);
        vp_array_free(&self->numbers[kind].runs);
    }
    vp_array_free(&self->sources);
    vp_map_free(&self->source_of);
    *self = (vp_stream){self->decoding};
}

bool vp_stream_read_chunk(vp_stream *self, const uint8_t *bytes, size_t size, vp_error *error) {
    vp_sink *sink = self->decoding->sink;
    cursor from = {bytes, bytes + size, &self->malformed}, columns[VP_COLUMNS];
    uint64_t sequence = get(&from), sizes[VP_COLUMNS];
    /* A sequence number that goes back means that the file was joined to a copy of itself. */
    if (sequence < self->sequence) {
        self->decoding->damaged |= !vp_stream_finish(self);
        forget(self);
    }
    self->decoding->damaged |= sequence != self->sequence;
    self->sequence = sequence + 1;
    for (int kind = 0; kind < VP_NUMBERED_KINDS; kind++) {
        numbering *known = &self->numbers[kind];
        uint64_t base = get(&from);
        self->malformed |= base < known->count || base > UINT32_MAX;
        if (base != known->count || !known->runs.count)
            self->out_of_memory |= !vp_array_push(&known->runs, (run){base + 1, known->ids.count});
        known->count = base;
    }
    for (int i = 0; i < VP_COLUMNS; i++)
        sizes[i] = get(&from);
    for (int i = 0; i < VP_COLUMNS; i++)
        columns[i] = get_part(&from, sizes[i]);

    vp_chunk_history history = {.newest_frame = (vp_id)self->numbers[VP_TAG_FRAME].count,
                                .newest_stack = (vp_id)self->numbers[VP_TAG_STACK].count};
    cursor records_again = columns[VP_COLUMN_RECORDS];
    read_records(self, &columns[VP_COLUMN_RECORDS], &history, sink);
    read_frames(self, &columns[VP_COLUMN_FRAMES], &history, sink);
    read_stacks(self, columns, &history, sink);
    read_samples(self, columns, &history, sink);
    read_heap(self, &records_again, &history, sink);
    if (self->malformed)
        return vp_fail(error, "the profile is malformed: a chunk does not follow the format");
    return !self->out_of_memory || vp_fail_memory(error);
}

bool vp_stream_finish(vp_stream *self) {
    vp_sink *sink = self->decoding->sink;
    if (self->lost && !self->first_status.process) {
        sink->methods->process(sink, &(vp_process){.command = "", .vm = "", .clock = ""});
        self->first_status.process = ++self->decoding->counts[VP_TAG_PROCESS];
    }
    if (self->lost) {
        self->decoding->damaged = true;
        self->first_status.lost[VP_LOST_DAMAGED] += self->lost;
        sink->methods->status(sink, &self->first_status);
    }
    return self->ended || self->statuses >= VP_MAX(self->numbers[VP_TAG_PROCESS].count, 1);
}

vp_stream *vp_stream_new(vp_decoding *decoding) {
    vp_stream *self = calloc(1, sizeof *self);
    if (self)
        self->decoding = decoding;
    return self;
}

void vp_stream_free(vp_stream *self) {
    forget(self);
    free(self);
}
