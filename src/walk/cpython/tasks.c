/* Counts the stacks of suspended tasks, on the collector's thread and without the GIL.
 *
 * If no loop has taken a step since the last scan, nothing is read. Otherwise a few words of each
 * task are, and its chain of awaits only if those have changed. A chain counts if no loop took a
 * step while it was read, or else if a second reading agrees with the first. */
#include "walk/cpython/asyncio.h"

enum {
    /* Tasks whose chains are read between two checks of the loops. Their pages fit in the cache. */
    BATCH = 128,
    /* This many tasks take a few milliseconds, after which the collector has other work. */
    TASKS_BETWEEN_REFRESHES = 4096,
    /* Futures reuse each other's memory, so a change can leave a task's words as they were. Each
     * scan therefore reads about this many chains regardless, and those that have often changed. */
    READ_REGARDLESS = 256,
    OFTEN = 3,
    /* These bound the memory: at 1 KiB a chain, and in the profile. */
    MAX_CHAINS = 4096,
    MAX_STACKS = 4096, /* past this, labels no longer tell them apart */
    MAX_ANCESTORS = 16,
};

typedef struct {
    size_t count;
    vp_py_await awaits[VP_PY_MAX_AWAITS];
} chain;

/* The words of a task that change when it moves on. */
typedef struct {
    uintptr_t waiter, coroutine, callback, callbacks;
} fingerprint;

typedef struct {
    uintptr_t awaiter, via;
    uint64_t chain; /* its place plus one; 0 unless the task is suspended */
    vp_py_labels labels;
} reading;

typedef struct task {
    uintptr_t address, thread;
    fingerprint fingerprint;
    reading reading;
    unsigned changes; /* rises when it has changed, and falls when it has not */
    bool is_due, has_child;
    const struct task *parent;
} task;

typedef struct {
    const task *example;
    vp_py_labels labels;
    uint32_t count;
} stack;

/* An array, and a map from a key to a place in it plus one. */
#define TABLE(type)                                                                                \
    struct {                                                                                       \
        VP_ARRAY(type) list;                                                                       \
        vp_map places;                                                                             \
    }
#define TABLE_ADD(table, key, item)                                                                \
    (vp_array_reserve(&(table)->list, (table)->list.count + 1) &&                                  \
     vp_map_put(&(table)->places, key, (table)->list.count + 1) &&                                 \
     vp_array_push(&(table)->list, item))
#define TABLE_EMPTY(table) ((table)->list.count = 0, empty_map(&(table)->places))
#define TABLE_FREE(table) (vp_array_free(&(table)->list), vp_map_free(&(table)->places))

typedef TABLE(task) task_table;

struct vp_py_task_scan {
    bool is_under_way;
    size_t loop_count;
    uintptr_t threads[VP_PY_MAX_LOOPS], states[VP_PY_MAX_LOOPS], loops[VP_PY_MAX_LOOPS];
    uint64_t steps; /* a digest of how far each loop had got at the last scan */
    size_t round, listed;
    task_table tasks, earlier;
    TABLE(chain) chains;
    TABLE(stack) stacks;
};

static void empty_map(vp_map *map) {
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void vp_py_forget_tasks(vp_cpython *python) {
    vp_py_task_scan *scan = python->task_scan;
    python->task_scan = NULL;
    /* At a fork, the parent's collector may have been in the middle of changing it. */
    if (!scan || scan->is_under_way)
        return;
    TABLE_FREE(&scan->tasks);
    TABLE_FREE(&scan->earlier);
    TABLE_FREE(&scan->chains);
    TABLE_FREE(&scan->stacks);
    free(scan);
}

/* From outside, a loop that never sleeps may be on a thread that this walker is never asked about.
 */
static void discover_loops(const vp_py *py) {
    uintptr_t interpreter = vp_py_runtime_word(py, py->at->runtime.main);
    for (vp_py_thread_list list = {0}; vp_py_next_thread(py, interpreter, &list);)
        vp_py_running_loop(py, &list.thread);
}

/* Returns the digest of their steps, which is 0 if there are none. */
static uint64_t find_loops(const vp_py *py) {
    vp_py_task_scan *scan = py->python->task_scan;
    vmprof_walk *walk = &py->walk->given;
    uint64_t steps = 0;
    scan->loop_count = 0;
    for (size_t i = 0; i < VP_PY_MAX_LOOPS; i++) {
        vp_py_thread thread;
        walk->thread = atomic_load(&py->python->loop_threads[i]);
        if (!walk->thread || !vp_py_search_thread(py, &thread))
            continue;
        uintptr_t loop = thread.address ? vp_py_running_loop(py, &thread) : 0;
        if (!loop) {
            atomic_store(&py->python->loop_threads[i], 0);
            continue;
        }
        scan->threads[scan->loop_count] = walk->thread;
        scan->states[scan->loop_count] = thread.address;
        scan->loops[scan->loop_count++] = loop;
        steps = vp_py_mix(vp_py_mix(steps, loop),
                          vp_py_word(py, thread.address, py->at->thread.context_version));
    }
    return steps;
}

static task *find_task(const task_table *table, uintptr_t address) {
    uint64_t place = vp_map_get(&table->places, address);
    return place ? &table->list.items[place - 1] : NULL;
}

static void add_task(const vp_py *py, uintptr_t address) {
    vp_py_task_scan *scan = py->python->task_scan;
    vp_py_future future;
    vp_py_task fields;
    if (++scan->listed % TASKS_BETWEEN_REFRESHES == 0)
        vmprof_walk_refresh(&py->walk->given);
    if (find_task(&scan->tasks, address) || !vp_py_read_task(py, address, &fields) ||
        !vp_py_read_future(py, address, &future))
        return;
    size_t loop = 0;
    while (loop < scan->loop_count && scan->loops[loop] != future.loop)
        loop++;
    if (loop == scan->loop_count)
        return;
    task now = {address,
                scan->threads[loop],
                {fields.waiter, fields.coroutine, future.callback, future.callbacks}};
    const task *before = find_task(&scan->earlier, address);
    if (before) {
        now.reading = before->reading;
        now.changes = before->changes;
    }
    bool changed =
        before && memcmp(&before->fingerprint, &now.fingerprint, sizeof now.fingerprint) != 0;
    now.changes += changed && now.changes < 4 * OFTEN ? OFTEN - 1 : 0;
    size_t rounds_apart = scan->earlier.list.count / READ_REGARDLESS + 1;
    now.is_due = changed || !now.reading.chain || !fields.waiter || now.changes >= OFTEN ||
                 (scan->tasks.list.count + scan->round) % rounds_apart == 0;
    (void)TABLE_ADD(&scan->tasks, address, now);
}

static uint32_t keep_chain(vp_py_task_scan *scan, const chain *found) {
    uint64_t key = 0;
    for (size_t i = 0; i < found->count; i++)
        key = vp_py_mix(key, vp_pair(found->awaits[i].code, found->awaits[i].position));
    uint32_t place = (uint32_t)vp_map_get(&scan->chains.places, key);
    /* A single scan may go past the limit, but not without end. */
    if (place || scan->chains.list.count >= 16 * (size_t)MAX_CHAINS)
        return place;
    return TABLE_ADD(&scan->chains, key, *found) ? (uint32_t)scan->chains.list.count : 0;
}

static reading read_task(vp_py *py, uintptr_t address) {
    vp_py_task fields;
    chain found;
    found.count =
        vp_py_read_task(py, address, &fields) ? vp_py_read_awaits(py, &fields, found.awaits) : 0;
    reading result = {0};
    if (found.count) {
        result.chain = keep_chain(py->python->task_scan, &found);
        result.labels = vp_py_labels_in(py, fields.context);
        result.awaiter = vp_py_find_awaiter(py, address, &result.via);
    }
    return result;
}

static bool any_holds(const vp_py_task_scan *scan, task *const *batch, size_t count,
                      vmprof_code code) {
    for (size_t i = 0; i < count; i++) {
        uint64_t place = batch[i]->reading.chain;
        for (size_t j = 0; place && j < scan->chains.list.items[place - 1].count; j++)
            if (scan->chains.list.items[place - 1].awaits[j].code == code)
                return true;
    }
    return false;
}

/* Reads a batch again if a loop has moved on since the scan began, and drops what differs. */
static void confirm_batch(vp_py *py, task *const *batch, size_t count) {
    vp_py_task_scan *scan = py->python->task_scan;
    vp_walk *walk = py->walk;
    uintptr_t new_codes[2 * VP_MAX_NEW_CODES];
    size_t new_count = walk->new_code_count;
    memcpy(new_codes, walk->new_codes, new_count * sizeof *new_codes);
    vmprof_walk_refresh(&walk->given);
    py->file = 0;
    if (find_loops(py) == scan->steps)
        return;
    bool torn = false;
    for (size_t i = 0; i < count; i++) {
        reading again = read_task(py, batch[i]->address);
        if (memcmp(&again, &batch[i]->reading, sizeof again) != 0) {
            batch[i]->reading.chain = 0;
            torn = true;
        }
    }
    memcpy(new_codes + new_count, walk->new_codes, walk->new_code_count * sizeof *new_codes);
    new_count += walk->new_code_count;
    walk->new_code_count = 0;
    /* A code object that no task is known to hold may have died before it was described. */
    for (size_t i = 0; torn && i < new_count; i++) {
        const void *key = (const void *)new_codes[i];
        if (!any_holds(scan, batch, count, vmprof_walk_find_code(&walk->given, key)))
            vp_walk_forget_code(walk, key);
    }
}

static void read_due_tasks(vp_py *py) {
    const task_table *tasks = &py->python->task_scan->tasks;
    task *batch[BATCH];
    size_t count = 0;
    for (size_t i = 0; i < tasks->list.count; i++) {
        task *next = &tasks->list.items[i];
        if (!next->is_due)
            continue;
        reading found = read_task(py, next->address);
        if (next->changes && found.chain == next->reading.chain)
            next->changes--;
        next->reading = found;
        batch[count++] = next;
        /* The walk must have room to note all the code objects of one more chain. */
        if (count == BATCH || py->walk->new_code_count > VP_MAX_NEW_CODES - VP_PY_MAX_AWAITS) {
            confirm_batch(py, batch, count);
            count = 0;
        }
    }
    if (count)
        confirm_batch(py, batch, count);
}

/* A task that waits for suspended ones is counted through them. */
static void link_tasks(const task_table *tasks) {
    for (size_t i = 0; i < tasks->list.count; i++) {
        task *child = &tasks->list.items[i];
        task *parent = child->reading.chain ? find_task(tasks, child->reading.awaiter) : NULL;
        if (parent && parent->reading.chain && parent->fingerprint.waiter == child->reading.via) {
            child->parent = parent;
            parent->has_child = true;
        }
    }
}

static void count_task(vp_py_task_scan *scan, const task *leaf) {
    stack first = {leaf, .count = 1};
    if (scan->stacks.list.count < MAX_STACKS)
        first.labels = leaf->reading.labels;
    uint64_t key =
        vp_py_mix(vp_hash(leaf->thread), vp_pair(first.labels.set, first.labels.request));
    const task *next = leaf;
    for (int depth = 0; next && depth < MAX_ANCESTORS; depth++, next = next->parent)
        key = vp_py_mix(key, next->reading.chain);
    uint64_t place = vp_map_get(&scan->stacks.places, key);
    if (place)
        scan->stacks.list.items[place - 1].count++;
    else
        (void)TABLE_ADD(&scan->stacks, key, first);
}

static void report(const vp_py *py, const stack *found) {
    const vp_py_task_scan *scan = py->python->task_scan;
    vmprof_walk *walk = &py->walk->given;
    const task *next = found->example;
    walk->thread = next->thread;
    for (int depth = 0; next && depth < MAX_ANCESTORS; depth++, next = next->parent) {
        const chain *kept = &scan->chains.list.items[next->reading.chain - 1];
        for (size_t i = kept->count; i--;)
            vmprof_walk_frame(walk, kept->awaits[i].code, kept->awaits[i].position, 0);
    }
    walk->labels = found->labels.set;
    py->walk->request = found->labels.request;
    vmprof_walk_suspended(walk, found->count);
}

static void begin_round(vp_py_task_scan *scan) {
    scan->round++;
    task_table spare = scan->earlier;
    scan->earlier = scan->tasks;
    scan->tasks = spare;
    TABLE_EMPTY(&scan->tasks);
    TABLE_EMPTY(&scan->stacks);
    if (scan->chains.list.count > MAX_CHAINS) {
        TABLE_EMPTY(&scan->chains);
        TABLE_EMPTY(&scan->earlier);
    }
}

/* Inside the process, a walk of the loop's thread is what finds asyncio. */
static bool has_asyncio(vp_py *py) {
    if (!py->walk->setup.source) {
        for (size_t i = 0; i < VP_PY_MAX_LOOPS; i++)
            if (atomic_load_explicit(&py->python->loop_threads[i], memory_order_relaxed))
                return true;
        return false;
    }
    if (!vp_py_check(py) || !vp_py_learn_asyncio(py, false))
        return false;
    discover_loops(py);
    return true;
}

bool vp_py_scan_tasks(vp_walker *self, vmprof_walk *walk, bool anew) {
    vp_py py = vp_py_begin(self, walk);
    if (anew)
        vp_py_forget_tasks(py.python);
    bool may_have_loops = has_asyncio(&py);
    if (may_have_loops && !py.python->task_scan)
        py.python->task_scan = calloc(1, sizeof *py.python->task_scan);
    vp_py_task_scan *scan = py.python->task_scan;
    uint64_t steps = scan && may_have_loops ? find_loops(&py) : 0;
    if (!scan || steps == scan->steps)
        return false;
    scan->is_under_way = true;
    scan->steps = steps;
    begin_round(scan);
    if (steps)
        vp_py_list_tasks(&py, scan->states, scan->loop_count, add_task);
    read_due_tasks(&py);
    link_tasks(&scan->tasks);
    for (size_t i = 0; i < scan->tasks.list.count; i++)
        if (scan->tasks.list.items[i].reading.chain && !scan->tasks.list.items[i].has_child)
            count_task(scan, &scan->tasks.list.items[i]);
    for (size_t i = 0; i < scan->stacks.list.count; i++)
        report(&py, &scan->stacks.list.items[i]);
    scan->is_under_way = false;
    return true;
}
