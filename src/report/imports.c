/* The tree of costly imports. */
#include "report/parts.h"

#include "report/words.h"

/* A smaller import is not worth putting off. */
#define LEAST_SHARE 0.01

typedef VP_ARRAY(vp_import) import_list;

/* The same import under two lines is one node. A node comes after its parent. */
static void add_up(vp_summary *summary, import_list *nodes) {
    const vp_profile *profile = summary->profile;
    vp_map by_stack = {0}, by_parent_and_frame = {0};
    for (vp_id id = 1; id < profile->stacks.count && !summary->failed; id++) {
        vp_id import = summary->stacks[id].import;
        if (import == id) {
            vp_stack stack = profile->stacks.items[id];
            vp_import node = {
                summary->same_line[stack.frame],
                (uint32_t)vp_map_get(&by_stack, summary->stacks[stack.parent].import)};
            const vp_import *known = vp_item_for(summary, nodes, &by_parent_and_frame,
                                                 vp_pair(node.parent, node.frame), &node);
            summary->failed |=
                !known || !vp_map_put(&by_stack, id, (uint64_t)(known - nodes->items) + 1);
        }
        uint64_t place = vp_map_get(&by_stack, import);
        if (place && place <= nodes->count) {
            nodes->items[place - 1].ns += summary->weights[id];
            summary->import_ns += summary->weights[id];
        }
    }
    for (size_t i = nodes->count; i--;)
        if (nodes->items[i].parent)
            nodes->items[nodes->items[i].parent - 1].ns += nodes->items[i].ns;
    vp_map_free(&by_stack);
    vp_map_free(&by_parent_and_frame);
}

/* A module that takes nearly all the time of the one before it in the same package adds nothing. */
static bool adds_nothing(vp_summary *summary, const vp_import *node, const vp_import *parent) {
    const char *name = vp_say_import(summary, node->frame),
               *before = vp_say_import(summary, parent->frame);
    size_t length = strcspn(name, ".");
    return length == strcspn(before, ".") && !strncmp(name, before, length) &&
           node->ns > parent->ns / 5 * 4;
}

/* `order` holds the nodes that are large enough, the largest first. `above` is the nearest of their
 * ancestors that is listed, or NULL. */
static void list_under(vp_summary *summary, const import_list *nodes, const vp_tally *order,
                       uint64_t parent, const vp_import *above) {
    for (size_t i = 0; i < order->entries.count && !summary->failed; i++) {
        uint64_t place = order->entries.items[i].key;
        vp_import node = nodes->items[place - 1];
        if (node.parent != parent)
            continue;
        node.depth = above ? above->depth + 1 : 0;
        bool is_listed = !above || !adds_nothing(summary, &node, above);
        if (is_listed)
            vp_summary_push(summary, &summary->imports, node);
        list_under(summary, nodes, order, place, is_listed ? &node : above);
    }
}

bool vp_imports_matter(const vp_summary *summary) {
    /* Every interpreter takes some time to start, and nobody notices less than this. */
    const uint64_t noticeable_ns = 100 * VP_MILLISECOND;
    return summary->imports.count && summary->import_ns >= noticeable_ns &&
           summary->import_ns >= summary->view_ns / 5 &&
           (!vp_mostly_waits(summary) || summary->import_ns >= summary->wall_ns / 10);
}

void vp_find_imports(vp_summary *summary) {
    enum { MOST_NODES = 256 };
    import_list nodes = {0};
    vp_tally order = {&summary->failed};
    add_up(summary, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        if (vp_share_of(nodes.items[i].ns, summary->view_ns) >= LEAST_SHARE)
            vp_tally_add(&order, i + 1, nodes.items[i].ns);
    vp_tally_sort(&order);
    order.entries.count = VP_MIN(order.entries.count, (size_t)MOST_NODES);
    if (nodes.count)
        list_under(summary, &nodes, &order, 0, NULL);
    vp_tally_free(&order);
    vp_array_free(&nodes);
}
