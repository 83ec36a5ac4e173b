/* The page's frames, stacks, samples and memory readings. */
#include "formats/html/page.h"

#include "base/progress.h"
#include "profile/aggregate.h"
#include "profile/requests.h"

typedef struct {
    uint32_t depth, frame;
    uint32_t waiter; /* for a wait, how many nodes earlier the one is that it is charged to */
} node;

/* A column that is being filled. */
typedef struct {
    vp_buffer bytes;
    size_t count;
    size_t latest; /* in a sparse one, the row of its last value */
} column;

/* The samples' columns, in the order in which the page reads them. */
enum {
    NODE,
    THREAD,
    LABELS,
    HOLDER_THREAD,
    HOLDER_NODE,
    FLAGS,
    WEIGHT,
    TASKS,
    END,
    SAMPLE_COLUMNS
};

/* These must match `SampleFlag` in viewer/data.js. */
enum { TIMED = 1, IDLE = 2 };

/* Where a stack goes among the nodes. A node for each of its waits follows it, then its callees. */
typedef struct {
    uint32_t node, size, next_callee;
    uint8_t waits; /* a bit for each state */
    bool sampled;
} place;

typedef struct {
    const vp_html_page *page;
    VP_ARRAY(vp_frame) frames;
    VP_ARRAY(node) nodes;
    column samples[SAMPLE_COLUMNS];
    place *places; /* by the stacks of the profile that was added last */
} columns;

/* How many of a stack's waits are of `state` or an earlier one. */
static uint32_t waits_up_to(const place *stack, unsigned state) {
    uint32_t count = 0;
    for (unsigned bits = stack->waits & ((2U << state) - 1); bits; bits >>= 1)
        count += bits & 1;
    return count;
}

/* Gives each stack the number of nodes at and under it; 0 if no sample runs through it. */
static size_t measure_stacks(const vp_profile *profile, place *places) {
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        places[sample->stack].sampled = true;
        places[sample->cause_stack].sampled |= sample->cause_stack != 0;
        if (sample->state != VP_STATE_RUNNING)
            places[sample->stack].waits |= (uint8_t)(1U << sample->state);
    }
    for (size_t i = 0; i < profile->heap_changes.count; i++)
        places[profile->heap_changes.items[i].stack].sampled = true;
    size_t total = 0;
    for (size_t id = profile->stacks.count; id--;) {
        place *stack = &places[id];
        if (stack->sampled || stack->size)
            stack->size += 1 + waits_up_to(stack, VP_STATES);
        vp_id parent = profile->stacks.items[id].parent;
        if (parent)
            places[parent].size += stack->size;
        else
            total += stack->size;
    }
    return total;
}

/* Parents are numbered before their callees, so one pass puts the tree in depth-first order. */
static bool add_nodes(columns *self, const vp_profile *profile, place *places) {
    size_t added = measure_stacks(profile, places);
    vp_id *waiters = vp_waiter_stacks(profile);
    if (!waiters || !vp_array_reserve(&self->nodes, self->nodes.count + added)) {
        free(waiters);
        return false;
    }
    node *nodes = self->nodes.items;
    place root = {.next_callee = (uint32_t)self->nodes.count};
    for (size_t id = 0; id < profile->stacks.count; id++) {
        vp_stack record = profile->stacks.items[id];
        place *stack = &places[id];
        if (!stack->size)
            continue;
        place *caller = record.parent && record.parent < id ? &places[record.parent] : &root;
        uint32_t depth = nodes[caller->node].depth + 1;
        stack->node = stack->next_callee = caller->next_callee;
        caller->next_callee += stack->size;
        nodes[stack->next_callee++] = (node){depth, (uint32_t)self->frames.count + record.frame};
        for (vp_state state = 0; stack->waits >> state; state++) {
            if (!(stack->waits >> state & 1))
                continue;
            uint32_t waiter = places[vp_charged_stack(waiters, (vp_id)id, state)].node;
            nodes[stack->next_callee] =
                (node){depth + 1, VP_HTML_STATE + state, stack->next_callee - waiter};
            stack->next_callee++;
        }
    }
    self->nodes.count += added;
    free(waiters);
    return true;
}

static uint64_t microseconds(uint64_t ns) {
    return ns / VP_MICROSECOND + (ns % VP_MICROSECOND >= VP_MICROSECOND / 2);
}

static uint64_t page_weight(const vp_profile *profile, uint64_t weight) {
    return profile->metric.is_bytes ? weight : microseconds(weight);
}

static uint64_t zigzag(uint64_t value, uint64_t before) {
    return value >= before ? 2 * (value - before) : 2 * (before - value) - 1;
}

static void add_value(column *to, uint64_t value) {
    vp_buffer_add_varint(&to->bytes, value);
    to->count++;
}

/* For a column that is mostly 0: each other value, after its distance from the one before. */
static void add_sparse(column *to, size_t row, uint64_t value) {
    if (!value)
        return;
    add_value(to, row - to->latest);
    add_value(to, value);
    to->latest = row;
}

static void move_column(column *from, vp_buffer *out) {
    vp_buffer_add_varint(out, from->count);
    if (from->count)
        vp_buffer_add(out, from->bytes.bytes, from->bytes.size);
    out->failed |= from->bytes.failed;
    vp_buffer_free(&from->bytes);
}

static uint32_t node_of(const columns *self, const vp_sample *sample) {
    const place *stack = &self->places[sample->stack];
    return stack->node + waits_up_to(stack, sample->state);
}

/* A thread's next sample usually begins where its last one ended, which leaves little to store. */
static void add_time(columns *self, size_t row, const vp_sample *sample, uint64_t *latest_end) {
    uint32_t tasks = vp_sample_duration_ns(sample) ? VP_MAX(sample->tasks, 1U) : 0;
    uint64_t end = vp_html_time(self->page, sample->time_ns);
    add_sparse(&self->samples[TASKS], row, tasks == 1 ? 0 : tasks + 1);
    add_value(&self->samples[END], zigzag(end, *latest_end + microseconds(sample->weight_ns)));
    *latest_end = end;
}

static bool add_samples(columns *self, const vp_profile *profile) {
    const vp_id *same_thread = self->page->same_thread;
    column *to = self->samples;
    uint64_t *latest_ends = calloc(profile->threads.count, sizeof *latest_ends);
    bool ok = latest_ends;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        if (i % 65536 == 0)
            vp_progress(i, profile->samples.count);
        const vp_sample *sample = &profile->samples.items[i];
        add_value(&to[NODE], node_of(self, sample));
        add_value(&to[THREAD], same_thread[sample->thread]);
        add_value(&to[LABELS], sample->labels);
        add_sparse(&to[HOLDER_THREAD], i, same_thread[sample->cause_thread]);
        add_sparse(&to[HOLDER_NODE], i,
                   sample->cause_stack ? self->places[sample->cause_stack].node : 0);
        add_sparse(&to[FLAGS], i,
                   (sample->is_timed ? TIMED : 0) |
                       (vp_is_idle(self->page->summary, sample) ? IDLE : 0));
        add_value(&to[WEIGHT], page_weight(profile, sample->weight_ns));
        if (self->page->duration)
            add_time(self, i, sample, &latest_ends[same_thread[sample->thread]]);
    }
    free(latest_ends);
    return ok;
}

/* A comparison has no threads, labels or times, so it needs only one sample for each node. */
static bool add_sums(columns *self, const vp_profile *profile) {
    uint64_t *sums = calloc(self->nodes.count, sizeof *sums);
    if (!sums)
        return false;
    for (size_t i = 0; i < profile->samples.count; i++)
        sums[node_of(self, &profile->samples.items[i])] += profile->samples.items[i].weight_ns;
    for (size_t n = 0; n < self->nodes.count; n++) {
        if (!sums[n])
            continue;
        add_value(&self->samples[NODE], n);
        add_value(&self->samples[THREAD], 0);
        add_value(&self->samples[LABELS], 0);
        add_value(&self->samples[WEIGHT], page_weight(profile, sums[n]));
    }
    free(sums);
    return true;
}

static bool add_profile(columns *self, size_t run) {
    const vp_profile *profile = self->page->profiles[run];
    free(self->places);
    place *places = self->places = calloc(profile->stacks.count, sizeof *places);
    bool ok = places && add_nodes(self, profile, places) &&
              (self->page->same_thread ? add_samples : add_sums)(self, profile);
    for (size_t id = 0; ok && id < profile->frames.count; id++) {
        vp_frame frame = profile->frames.items[id];
        frame.function = vp_html_function(self->page, run, frame.function);
        ok = vp_array_push(&self->frames, frame);
    }
    return ok;
}

/* `value` is an expression of `i`. */
#define ADD_COLUMN(out, count, value)                                                              \
    do {                                                                                           \
        vp_buffer_add_varint(out, count);                                                          \
        for (size_t i = 0; i < (count); i++)                                                       \
            vp_buffer_add_varint(out, value);                                                      \
    } while (0)

static void write_stacks(const columns *self, vp_buffer *out) {
    const vp_frame *frames = self->frames.items;
    const node *nodes = self->nodes.items;
    ADD_COLUMN(out, self->frames.count, frames[i].function);
    ADD_COLUMN(out, self->frames.count, frames[i].line);
    ADD_COLUMN(out, self->frames.count, frames[i].flags & VP_FRAME_JIT);
    ADD_COLUMN(out, self->nodes.count, i ? nodes[i - 1].depth + 1 - nodes[i].depth : 0);
    ADD_COLUMN(out, self->nodes.count, nodes[i].frame);
    column waiters = {0};
    for (size_t i = 0; i < self->nodes.count; i++)
        add_sparse(&waiters, i, nodes[i].waiter);
    move_column(&waiters, out);
}

static bool write_ranks(const vp_html_page *page, vp_buffer *out) {
    const vp_profile *profile = page->profiles[0];
    const vp_sample *samples = profile->samples.items;
    size_t count = page->summary && profile->requests.count ? profile->samples.count : 0;
    vp_map index = {0};
    bool ok = vp_index_requests(profile, &index);
    ADD_COLUMN(out, count, vp_html_request_rank(page, vp_request_of(profile, &index, &samples[i])));
    vp_map_free(&index);
    return ok;
}

static void write_memory(const vp_html_page *page, vp_buffer *out) {
    const vp_memory_use *uses = page->profiles[0]->memory.items;
    size_t count = page->duration ? page->profiles[0]->memory.count : 0;
    ADD_COLUMN(out, count, page->same_process[uses[i].process]);
    ADD_COLUMN(out, count, vp_html_time(page, uses[i].time_ns));
    ADD_COLUMN(out, count, uses[i].resident_bytes / 1024);
}

static uint64_t signed_code(int64_t value) {
    return value < 0 ? zigzag(0, -(uint64_t)value) : zigzag((uint64_t)value, 0);
}

/* `sites` are records with a stack, a thread and labels. */
#define ADD_SITES(self, out, count, sites)                                                         \
    do {                                                                                           \
        const vp_thread *threads = (self)->page->profiles[0]->threads.items;                       \
        ADD_COLUMN(out, count, (self)->places[(sites)[i].stack].node);                             \
        ADD_COLUMN(out, count, (self)->page->same_thread[(sites)[i].thread]);                      \
        ADD_COLUMN(out, count, (sites)[i].labels);                                                 \
        ADD_COLUMN(out, count, threads[(sites)[i].thread].process);                                \
    } while (0)

static void write_heap(const columns *self, vp_buffer *out) {
    const vp_profile *profile = self->page->summary ? self->page->profiles[0] : &(vp_profile){0};
    const vp_heap_change *changes = profile->heap_changes.items;
    size_t count = profile->heap_changes.count;
    ADD_SITES(self, out, count, changes);
    ADD_COLUMN(out, count, vp_html_time(self->page, changes[i].time_ns));
    ADD_COLUMN(out, count, signed_code(changes[i].allocated.bytes));
    ADD_COLUMN(out, count, signed_code(changes[i].allocated.variance));
    ADD_COLUMN(out, count, signed_code(changes[i].held.bytes));
    ADD_COLUMN(out, count, signed_code(changes[i].held.variance));
    ADD_SITES(self, out, profile->heap_holders.count, profile->heap_holders.items);
    ADD_COLUMN(out, profile->heap_holders.count, profile->heap_holders.items[i].bytes);
}

bool vp_html_add_columns(const vp_html_page *page, vp_buffer *out, bool *sampled, uint32_t *split) {
    columns self = {.page = page};
    bool ok = vp_array_push(&self.nodes, (node){0, VP_HTML_ROOT});
    for (vp_id made_up = 0; ok && made_up < VP_HTML_MADE_UP; made_up++)
        ok = vp_array_push(&self.frames, (vp_frame){.function = made_up});
    for (size_t run = 0; ok && run < page->profile_count; run++) {
        if (run && run == page->before)
            *split = (uint32_t)self.nodes.count;
        ok = add_profile(&self, run);
    }
    for (size_t i = 0; ok && i < self.nodes.count; i++)
        sampled[self.frames.items[self.nodes.items[i].frame].function] = true;
    write_stacks(&self, out);
    for (size_t i = 0; i < SAMPLE_COLUMNS; i++)
        move_column(&self.samples[i], out);
    if (ok) {
        ok = write_ranks(page, out);
        write_memory(page, out);
        write_heap(&self, out);
    }
    free(self.places);
    vp_array_free(&self.frames);
    vp_array_free(&self.nodes);
    return ok && !out->failed;
}
