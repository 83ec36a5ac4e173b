/* The page's frames, stacks, samples and memory readings. */
#include "formats/html/page.h"

#include "base/progress.h"
#include "profile/requests.h"

typedef struct {
    uint32_t depth, frame;
} node;

typedef struct {
    uint32_t node, thread, labels, tasks, holder_thread, holder_node, is_timed;
    uint64_t end, weight_ns;
} row;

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
    VP_ARRAY(row) rows;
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
    if (!vp_array_reserve(&self->nodes, self->nodes.count + added))
        return false;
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
        for (unsigned state = 0; stack->waits >> state; state++)
            if (stack->waits >> state & 1)
                nodes[stack->next_callee++] = (node){depth + 1, VP_HTML_STATE + state};
    }
    self->nodes.count += added;
    return true;
}

static row row_of(const vp_html_page *page, const vp_sample *sample, const place *places) {
    const place *stack = &places[sample->stack];
    row made = {stack->node + waits_up_to(stack, sample->state), .weight_ns = sample->weight_ns};
    if (!page->same_thread)
        return made;
    made.thread = page->same_thread[sample->thread];
    made.is_timed = sample->is_timed;
    made.labels = sample->labels;
    made.tasks = vp_sample_duration_ns(sample) ? VP_MAX(sample->tasks, 1U) : 0;
    made.holder_thread = page->same_thread[sample->cause_thread];
    made.holder_node = sample->cause_stack ? places[sample->cause_stack].node : 0;
    made.end = vp_html_time(page, sample->time_ns);
    return made;
}

/* A comparison has no threads, labels or times, so it needs only one row for each node. */
static bool add_rows(columns *self, const vp_profile *profile, const place *places) {
    size_t *after_latest = calloc(self->nodes.count, sizeof *after_latest);
    bool ok = after_latest;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        if (i % 65536 == 0)
            vp_progress(i, profile->samples.count);
        row next = row_of(self->page, &profile->samples.items[i], places);
        size_t *slot = &after_latest[next.node];
        if (*slot && !self->page->same_thread) {
            self->rows.items[*slot - 1].weight_ns += next.weight_ns;
        } else {
            ok = vp_array_push(&self->rows, next);
            *slot = self->rows.count;
        }
    }
    free(after_latest);
    return ok;
}

static bool add_profile(columns *self, size_t run) {
    const vp_profile *profile = self->page->profiles[run];
    free(self->places);
    place *places = self->places = calloc(profile->stacks.count, sizeof *places);
    bool ok = places && add_nodes(self, profile, places) && add_rows(self, profile, places);
    for (size_t id = 0; ok && id < profile->frames.count; id++) {
        vp_frame frame = profile->frames.items[id];
        frame.function = vp_html_function(self->page, run, frame.function);
        ok = vp_array_push(&self->frames, frame);
    }
    return ok;
}

static uint64_t microseconds(uint64_t ns) {
    return ns / VP_MICROSECOND + (ns % VP_MICROSECOND >= VP_MICROSECOND / 2);
}

static uint64_t zigzag(uint64_t value, uint64_t before) {
    return value >= before ? 2 * (value - before) : 2 * (before - value) - 1;
}

/* `value` is an expression of `i`. */
#define ADD_COLUMN(out, count, value)                                                              \
    do {                                                                                           \
        vp_buffer_add_varint(out, count);                                                          \
        for (size_t i = 0; i < (count); i++)                                                       \
            vp_buffer_add_varint(out, value);                                                      \
    } while (0)

/* For a column that is mostly 0: each other value, after its distance from the one before. */
#define ADD_SPARSE_COLUMN(out, count, value)                                                       \
    do {                                                                                           \
        size_t listed = 0;                                                                         \
        for (size_t i = 0; i < (count); i++)                                                       \
            listed += (value) != 0;                                                                \
        vp_buffer_add_varint(out, 2 * listed);                                                     \
        for (size_t i = 0, before = 0; i < (count); i++) {                                         \
            if (!(value))                                                                          \
                continue;                                                                          \
            vp_buffer_add_varint(out, i - before);                                                 \
            vp_buffer_add_varint(out, value);                                                      \
            before = i;                                                                            \
        }                                                                                          \
    } while (0)

static void write_stacks(const columns *self, vp_buffer *out) {
    const vp_frame *frames = self->frames.items;
    const node *nodes = self->nodes.items;
    ADD_COLUMN(out, self->frames.count, frames[i].function);
    ADD_COLUMN(out, self->frames.count, frames[i].line);
    ADD_COLUMN(out, self->frames.count, frames[i].flags & VP_FRAME_JIT);
    ADD_COLUMN(out, self->nodes.count, i ? nodes[i - 1].depth + 1 - nodes[i].depth : 0);
    ADD_COLUMN(out, self->nodes.count, nodes[i].frame);
}

/* A thread's next sample usually begins where its last one ended, which leaves little to store. */
static uint64_t code_end(const row *sample, uint64_t *latest_ends) {
    uint64_t expected = latest_ends[sample->thread] + microseconds(sample->weight_ns);
    latest_ends[sample->thread] = sample->end;
    return zigzag(sample->end, expected);
}

static bool write_samples(const columns *self, vp_buffer *out) {
    const row *rows = self->rows.items;
    uint64_t *latest_ends = calloc(self->page->profiles[0]->threads.count, sizeof *latest_ends);
    if (!latest_ends)
        return false;
    ADD_COLUMN(out, self->rows.count, rows[i].node);
    ADD_COLUMN(out, self->rows.count, rows[i].thread);
    ADD_COLUMN(out, self->rows.count, rows[i].labels);
    ADD_SPARSE_COLUMN(out, self->rows.count, rows[i].holder_thread);
    ADD_SPARSE_COLUMN(out, self->rows.count, rows[i].holder_node);
    ADD_SPARSE_COLUMN(out, self->rows.count, rows[i].is_timed);
    bool is_bytes = self->page->profiles[0]->metric.is_bytes;
    ADD_COLUMN(out, self->rows.count,
               is_bytes ? rows[i].weight_ns : microseconds(rows[i].weight_ns));
    size_t timed = self->page->duration ? self->rows.count : 0;
    ADD_SPARSE_COLUMN(out, timed, rows[i].tasks == 1 ? 0 : rows[i].tasks + 1);
    ADD_COLUMN(out, timed, code_end(&rows[i], latest_ends));
    free(latest_ends);
    return true;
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
    if (ok) {
        write_stacks(&self, out);
        ok = write_samples(&self, out) && write_ranks(page, out);
        write_memory(page, out);
        write_heap(&self, out);
    }
    free(self.places);
    vp_array_free(&self.frames);
    vp_array_free(&self.nodes);
    vp_array_free(&self.rows);
    return ok && !out->failed;
}
