/* Runs in the signal handler. */
/* vmprof.labels keeps its labels in a context variable, so that they follow threads and tasks. A
 * context is a hash trie that is never changed, only replaced, so it is whole at any instant. */
#include "walk/cpython/objects.h"

/* CPython keeps the trie's nodes private. An array node has a child for each value of five bits of
 * the hash. A bitmap node has its length, then a bit for each of those values, and then for each
 * bit that is set a key and a value, or no key and a child. A collision node is shaped like that,
 * with a hash in place of the bits. */
enum { BITS_A_LEVEL = 5, BITMAP_SLOT = 1, FIRST_PAIR_SLOT = 2, MAX_COLLISIONS = 32 };

/* The first letter of "array", "bitmap" or "collision" in the name of its type; or 0. */
static char kind_of(const vp_py *py, uintptr_t node) {
    uintptr_t name = vp_py_word(py, vp_py_type_of(py, node), py->at->type.name);
    char kind;
    return name && vp_py_read(py, name + strlen("hamt_"), &kind, 1) ? kind : 0;
}

static int count_bits(uint32_t bits) {
    int count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

static uintptr_t look_up(const vp_py *py, uintptr_t node, uintptr_t variable) {
    uint64_t whole_hash = vp_py_word(py, variable, py->at->context.variable_hash);
    uint64_t hash = (uint32_t)(whole_hash ^ whole_hash >> 32);
    for (unsigned shift = 0; node && shift < 32 + BITS_A_LEVEL; shift += BITS_A_LEVEL) {
        int index = (int)(hash >> shift) & ((1 << BITS_A_LEVEL) - 1);
        char kind = kind_of(py, node);
        if (kind == 'a') {
            node = vp_py_slot(py, node, index);
            continue;
        }
        uint32_t bits = (uint32_t)vp_py_slot(py, node, BITMAP_SLOT);
        if (kind == 'b' && !(bits >> index & 1))
            return 0;
        int first = kind == 'b' ? count_bits(bits & ((1U << index) - 1)) : 0;
        size_t pairs = kind == 'b' ? 1 : vp_py_length(py, node) / 2;
        int end = first + (int)VP_MIN(pairs, (size_t)MAX_COLLISIONS);
        uintptr_t child = 0;
        for (int pair = first; pair < end; pair++) {
            uintptr_t key = vp_py_slot(py, node, FIRST_PAIR_SLOT + 2 * pair);
            uintptr_t value = vp_py_slot(py, node, FIRST_PAIR_SLOT + 2 * pair + 1);
            if (key == variable)
                return value;
            child = key ? 0 : value;
        }
        node = child;
    }
    return 0;
}

vp_py_labels vp_py_labels_in(const vp_py *py, uintptr_t context) {
    uintptr_t variable = py->walk->setup.labels_variable;
    if (!variable || !context)
        return (vp_py_labels){0};
    uintptr_t map = vp_py_word(py, context, py->at->context.variables);
    uintptr_t value = look_up(py, vp_py_word(py, map, py->at->context.root), variable);
    uint64_t word = vp_py_word(py, value, py->at->object.size);
    vp_py_labels labels;
    memcpy(&labels, &word, sizeof labels);
    return labels;
}
