/* Reads the frames of one VM in one process.
 *
 * The recorder has a walker for its own process, which runs in the signal handler. The collector
 * has another for the same process, which reads it from outside. So a walker keeps all its state in
 * its object, and reads the process through the walk that it is given. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "vmprof.h"

typedef struct vp_walker vp_walker;

/* These are as in vmprof_vm. All but `walk` may be NULL, and it may be too if the VM has no frames
 * of its own. */
typedef struct {
    bool (*walk)(vp_walker *self, vmprof_walk *walk);
    bool (*request_safe_point)(vp_walker *self);
    void (*begin)(vp_walker *self);
    void (*end)(vp_walker *self);

    /* Only the collector calls the rest. It calls the next three after the process has died too. */
    uint32_t (*line)(vp_walker *self, const vmprof_code_info *code, uint32_t position);
    const char *(*full_name)(vp_walker *self, const vmprof_code_info *code);
    /* `walk` is only for reading memory. `function` is an address in the process. */
    const char *(*native_name)(vp_walker *self, vmprof_walk *walk, uintptr_t function,
                               const char *symbol);
    /* The source of a module's function, which a JIT has compiled. `line` may be left 0. */
    bool (*find_definition)(vp_walker *self, vmprof_walk *walk, const char *module,
                            const char *name, char file[VMPROF_MAX_TEXT], uint32_t *line);
    bool (*scan_tasks)(vp_walker *self, vmprof_walk *walk, bool anew); /* vmprof_vm.survey */
    void (*free)(vp_walker *self);
} vp_walker_methods;

/* Reads a source file by the path that the process knows it by, as vp_read_regular_file() does. */
typedef struct {
    bool (*read)(void *context, const char *path, uint64_t limit,
                 void (*take)(void *into, const void *bytes, size_t size), void *into);
    void *context;
} vp_source_reader;

struct vp_walker {
    const vp_walker_methods *methods;
    const char *name;        /* the kind of its frames, such as "python" */
    const char *description; /* such as "cpython 3.14.8"; may be NULL */
    uintptr_t own_address;   /* of any function in the VM */

    /* Once it has found that it cannot read this VM, a sentence for the user. It then gives no more
     * frames. Any walk may set it. */
    _Atomic(const char *) problem;
    vp_source_reader read_source; /* for `full_name`; zeros mean our own file system */
};

/* Appends a source file of the walker's process to `text`. False if it cannot be read whole. */
bool vp_walker_read_source(const vp_walker *walker, const char *path, vp_buffer *text);

enum { VP_MAX_WALKERS = 16 };

/* The walkers of one process. It is filled from the start, and the last item is always NULL. */
typedef struct {
    _Atomic(vp_walker *) items[VP_MAX_WALKERS + 1];
} vp_walkers;

/* NULL after the last. Safe in a signal handler. */
static inline vp_walker *vp_walker_at(vp_walkers *walkers, unsigned index) {
    return atomic_load_explicit(&walkers->items[index], memory_order_acquire);
}

/* NULL if there is none. */
vp_walker *vp_walker_named(vp_walkers *walkers, const char *name);
/* False if there is no room. */
bool vp_walkers_add(vp_walkers *walkers, vp_walker *walker);
