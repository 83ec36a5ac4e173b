/* The sums that the original's Stats class gives, over the ids of a classic file. */
#pragma once

#include "formats/classic/file.h"

/* Values in the order in which they were first seen, each with a sum of weights. */
typedef struct {
    vp_classic_entry entry;
    double count;
    uint32_t last_trace; /* that added to it */
} vp_classic_total;

typedef struct {
    VP_ARRAY(vp_classic_total) values;
    vp_map by_value; /* an index, plus 1 */
    double count;    /* of the samples that took part */
} vp_classic_totals;

/* Counts each id once a sample. With `below`, counts only what follows that id, lines included.
 * `totals` starts zeroed. False when memory ran out. */
bool vp_classic_count(const vp_classic_file *file, const int64_t *below, vp_classic_totals *totals);
/* The index of an entry's value, added if it is new; -1 when memory ran out. */
int64_t vp_classic_total_of(vp_classic_totals *totals, vp_classic_entry entry);
void vp_classic_totals_free(vp_classic_totals *totals);

/* A call, or a line of its parent's. Links are indexes, and 0, the root's, stands for none. */
typedef struct {
    uint32_t parent, first_child, last_child, next_sibling;
    uint32_t value; /* an index into the tree's values */
    uint8_t tag;
    bool is_line;
    double count, jit, native; /* the last two: samples that ended here in such code */
} vp_classic_node;

typedef struct {
    VP_ARRAY(vp_classic_node) nodes; /* empty if no sample has a frame */
    vp_classic_totals values;
} vp_classic_tree;

/* `tree` starts zeroed. False when memory ran out. */
bool vp_classic_build_tree(const vp_classic_file *file, vp_classic_tree *tree);
void vp_classic_tree_free(vp_classic_tree *tree);
/* The node after `at` in pre-order under `root`, skipping its children unless `descend`; 0 at the
 * end. Keeps `*level` up to date. */
uint32_t vp_classic_next(const vp_classic_tree *tree, uint32_t root, uint32_t at, bool descend,
                         size_t *level);

typedef struct {
    uint32_t function, line; /* indexes into the tree's values; equal for the function itself */
    double count;
} vp_classic_hits;
typedef VP_ARRAY(vp_classic_hits) vp_classic_hit_list;

/* Lists each function under `root` as it is first met, and sums the hits on each of its lines. */
bool vp_classic_line_hits(const vp_classic_tree *tree, uint32_t root, vp_classic_hit_list *hits);
