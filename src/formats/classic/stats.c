/* Every sum goes over the distinct traces, of which there are far fewer than samples. */
#include "formats/classic/stats.h"

typedef bool trace_visitor(void *context, uint32_t number, const vp_classic_entry *entries,
                           size_t count, double weight);

static bool visit_traces(const vp_classic_file *file, trace_visitor *visit, void *context) {
    uint32_t traces = vp_intern_count(&file->traces);
    double *weights = calloc((size_t)traces + 1, sizeof *weights);
    vp_classic_entry *entries = malloc(VP_CLASSIC_MAX_SLOTS * sizeof *entries);
    bool ok = weights && entries;
    for (size_t i = 0; ok && i < file->samples.count; i++)
        weights[file->samples.items[i].trace] += file->samples.items[i].weight;
    for (uint32_t number = 1; ok && number <= traces; number++)
        ok = visit(context, number, entries, vp_classic_trace(file, number, entries),
                   weights[number]);
    free(weights);
    free(entries);
    return ok;
}

int64_t vp_classic_total_of(vp_classic_totals *totals, vp_classic_entry entry) {
    uint64_t known = vp_map_get(&totals->by_value, (uint64_t)entry.value);
    if (known)
        return (int64_t)known - 1;
    if (!vp_array_push(&totals->values, (vp_classic_total){.entry = entry}) ||
        !vp_map_put(&totals->by_value, (uint64_t)entry.value, totals->values.count))
        return -1;
    return (int64_t)totals->values.count - 1;
}

void vp_classic_totals_free(vp_classic_totals *totals) {
    vp_array_free(&totals->values);
    vp_map_free(&totals->by_value);
}

typedef struct {
    vp_classic_totals *totals;
    const int64_t *below;
    size_t step;
} counting;

static bool count_trace(void *context, uint32_t number, const vp_classic_entry *entries,
                        size_t count, double weight) {
    counting *job = context;
    size_t i = 0;
    if (job->below) {
        while (i < count && entries[i].value != *job->below)
            i++;
        if (i++ == count)
            return true;
    }
    job->totals->count += weight;
    for (; i < count; i += job->step) {
        int64_t index = vp_classic_total_of(job->totals, entries[i]);
        if (index < 0)
            return false;
        vp_classic_total *total = &job->totals->values.items[index];
        if (total->last_trace != number)
            total->count += weight;
        total->last_trace = number;
    }
    return true;
}

bool vp_classic_count(const vp_classic_file *file, const int64_t *below,
                      vp_classic_totals *totals) {
    counting job = {totals, below, !below && file->mode & VP_CLASSIC_LINES ? 2 : 1};
    return visit_traces(file, count_trace, &job);
}

typedef struct {
    vp_classic_tree *tree;
    vp_map children; /* by parent and value; only of nodes that have more than one */
    double total;
} building;

/* 0 when memory ran out. */
static uint32_t child_of(building *job, uint32_t parent, vp_classic_entry entry) {
    vp_classic_tree *tree = job->tree;
    uint32_t first = tree->nodes.items[parent].first_child;
    if (first &&
        tree->values.values.items[tree->nodes.items[first].value].entry.value == entry.value)
        return first;
    int64_t value = vp_classic_total_of(&tree->values, entry);
    uint64_t key = vp_pair(parent, (uint32_t)value);
    uint32_t child = first ? (uint32_t)vp_map_get(&job->children, key) : 0;
    if (value < 0 || child)
        return child;

    child = (uint32_t)tree->nodes.count;
    vp_classic_node node = {.parent = parent, .value = (uint32_t)value, .tag = (uint8_t)entry.tag};
    node.is_line = entry.value <= 0;
    if (child == UINT32_MAX || !vp_array_push(&tree->nodes, node) ||
        (first && !vp_map_put(&job->children, key, child)))
        return 0;
    vp_classic_node *above = &tree->nodes.items[parent];
    *(first ? &tree->nodes.items[above->last_child].next_sibling : &above->first_child) = child;
    above->last_child = child;
    return child;
}

static bool add_to_tree(void *context, uint32_t number, const vp_classic_entry *entries,
                        size_t count, double weight) {
    (void)number;
    building *job = context;
    vp_classic_tree *tree = job->tree;
    job->total += weight;
    if (!count)
        return true;
    if (!tree->nodes.count &&
        (vp_classic_total_of(&tree->values, entries[0]) < 0 ||
         !vp_array_push(&tree->nodes, (vp_classic_node){.tag = (uint8_t)entries[0].tag})))
        return false;

    uint32_t at = 0;
    int64_t id = tree->values.values.items[0].entry.value, last_tag = VP_TAG_CODE;
    for (const vp_classic_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->tag == VP_TAG_ASSEMBLER)
            continue;
        last_tag = entry->tag;
        if (entry->value == id && id > 0)
            continue; /* direct recursion, or a frame's interpreted and compiled twins */
        uint32_t child = child_of(job, at, *entry);
        if (!child)
            return false;
        tree->nodes.items[child].count += weight;
        if (entry->value > 0) {
            at = child;
            id = entry->value;
        }
    }
    tree->nodes.items[at].jit += last_tag == VP_TAG_JITTED ? weight : 0;
    tree->nodes.items[at].native += last_tag == VP_TAG_NATIVE ? weight : 0;
    return true;
}

bool vp_classic_build_tree(const vp_classic_file *file, vp_classic_tree *tree) {
    building job = {.tree = tree};
    bool ok = visit_traces(file, add_to_tree, &job);
    if (tree->nodes.count)
        tree->nodes.items[0].count = job.total;
    vp_map_free(&job.children);
    return ok;
}

void vp_classic_tree_free(vp_classic_tree *tree) {
    vp_array_free(&tree->nodes);
    vp_classic_totals_free(&tree->values);
}

static uint32_t first_call(const vp_classic_node *nodes, uint32_t at) {
    while (at && nodes[at].is_line)
        at = nodes[at].next_sibling;
    return at;
}

uint32_t vp_classic_next(const vp_classic_tree *tree, uint32_t root, uint32_t at, bool descend,
                         size_t *level) {
    const vp_classic_node *nodes = tree->nodes.items;
    uint32_t next = descend ? first_call(nodes, nodes[at].first_child) : 0;
    if (next) {
        ++*level;
        return next;
    }
    for (; at != root; at = nodes[at].parent, --*level) {
        next = first_call(nodes, nodes[at].next_sibling);
        if (next)
            return next;
    }
    return 0;
}

static bool add_hits(vp_classic_hit_list *hits, vp_map *index, vp_classic_hits more) {
    uint64_t key = vp_pair(more.function, more.line), known = vp_map_get(index, key);
    if (known)
        hits->items[known - 1].count += more.count;
    return known || (vp_array_push(hits, more) && vp_map_put(index, key, hits->count));
}

bool vp_classic_line_hits(const vp_classic_tree *tree, uint32_t root, vp_classic_hit_list *hits) {
    const vp_classic_node *nodes = tree->nodes.items;
    vp_map index = {0};
    size_t level = 0;
    uint32_t at = root;
    bool ok;
    do {
        uint32_t function = nodes[at].value;
        ok = add_hits(hits, &index, (vp_classic_hits){function, function, 0});
        for (uint32_t child = nodes[at].first_child; ok && child; child = nodes[child].next_sibling)
            if (nodes[child].is_line)
                ok = add_hits(hits, &index,
                              (vp_classic_hits){function, nodes[child].value, nodes[child].count});
        at = vp_classic_next(tree, root, at, true, &level);
    } while (ok && at);
    vp_map_free(&index);
    return ok;
}
