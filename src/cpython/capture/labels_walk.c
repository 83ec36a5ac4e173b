/* Runs in the signal handler. */
/* A context is a hash trie that is never changed, only replaced, so it is whole at any instant. */
#include "labels.h"

#include <stdatomic.h>

_Atomic(PyContextVar *) vp_labels_variable;

enum { BITS_A_LEVEL = 5 };

/* CPython keeps these private. A bitmap node has a key and a value, or no key and a child, for each
 * bit that is set; a collision node has the same shape, with a hash in place of the bits. */
typedef struct {
    PyObject_VAR_HEAD uint32_t bits;
    const PyObject *items[];
} bitmap_node;

typedef struct {
    PyObject_HEAD const PyObject *children[1 << BITS_A_LEVEL];
} array_node;

/* The first letter of "array", "bitmap" or "collision" in the name of its type; or 0. */
static char kind_of(vmprof_walk *walk, const PyObject *node) {
    const PyTypeObject *type;
    const char *name;
    char kind = 0;
    if (vp_read_pointer(walk, &node->ob_type, (void *)&type) &&
        vp_read_pointer(walk, &type->tp_name, (void *)&name))
        vmprof_walk_read(walk, name + strlen("hamt_"), &kind, 1);
    return kind;
}

static unsigned count_bits(uint32_t bits) {
    unsigned count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

static const PyObject *look_up(vmprof_walk *walk, const PyObject *node, const PyContextVar *key) {
    uint32_t hash = (uint32_t)key->var_hash ^ (uint32_t)((uint64_t)key->var_hash >> 32);
    for (unsigned shift = 0; node && shift < 32 + BITS_A_LEVEL; shift += BITS_A_LEVEL) {
        unsigned index = (unsigned)((uint64_t)hash >> shift) % (1 << BITS_A_LEVEL);
        const bitmap_node *pairs = (const bitmap_node *)node;
        const PyObject *pair[2];
        bitmap_node header;
        char kind = kind_of(walk, node);
        if (kind == 'a') {
            if (!vp_read_pointer(walk, &((const array_node *)node)->children[index], (void *)&node))
                return NULL;
            continue;
        }
        if (!vmprof_walk_read(walk, node, &header, sizeof header) ||
            (kind == 'b' && !(header.bits >> index & 1)))
            return NULL;
        Py_ssize_t first = kind == 'b' ? 2 * count_bits(header.bits & ((1U << index) - 1)) : 0;
        Py_ssize_t end = kind == 'b' ? first + 2 : Py_MIN(header.ob_base.ob_size, 64);
        node = NULL;
        for (Py_ssize_t i = first; i < end; i += 2) {
            if (!vmprof_walk_read(walk, &pairs->items[i], (void *)pair, sizeof pair))
                return NULL;
            if (pair[0] == (const PyObject *)key)
                return pair[1];
            node = pair[0] ? NULL : pair[1];
        }
    }
    return NULL;
}

vmprof_labels vp_python_labels_in(vmprof_walk *walk, const PyObject *context) {
    const PyContextVar *variable = atomic_load(&vp_labels_variable);
    const PyHamtObject *map;
    const PyObject *root;
    vmprof_labels labels = 0;
    if (!variable || !context ||
        !vp_read_pointer(walk, &((const PyContext *)context)->ctx_vars, (void *)&map) ||
        !vp_read_pointer(walk, &map->h_root, (void *)&root))
        return 0;
    const vp_label_scope *scope = (const vp_label_scope *)look_up(walk, root, variable);
    if (scope)
        vmprof_walk_read(walk, &scope->labels, &labels, sizeof labels);
    return labels;
}

bool vp_python_walk_labels(vmprof_walk *walk) {
    PyThreadState thread;
    const PyThreadState *found;
    vmprof_labels labels = vp_python_thread(walk, &thread, &found) && found
                               ? vp_python_labels_in(walk, thread.context)
                               : 0;
    if (labels)
        walk->labels = labels;
    return true;
}
