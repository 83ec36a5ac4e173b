/* The survey of suspended tasks, on the collector's thread and without the GIL.
 *
 * If no loop has taken a step, nothing is read. Otherwise each task gets a glance, and its chain of
 * awaits is read only if that shows a change. A chain counts if no loop took a step while it was
 * read, or else if a second reading agrees with the first. */
#include "asyncio.h"

#include <stdatomic.h>

#include "keyed.h"
#include "labels.h"

enum {
    BATCH = 128,
    GLANCES_BETWEEN_REFRESHES = 4096,
    /* Futures reuse each other's memory, so a glance can miss a change. Each survey therefore reads
     * about this many tasks regardless, and those that have often changed. */
    REGARDLESS = 256,
    RESTLESS = 3,
    MOST_CHAINS = 4096,
    MOST_STACKS = 4096, /* past this, labels no longer tell them apart */
    MOST_ANCESTORS = 16,
};

typedef struct {
    size_t count;
    vp_await awaits[VP_LONGEST_AWAIT_CHAIN];
} chain;

typedef struct {
    const PyObject *waiter, *coroutine, *callback, *callbacks;
} glance;

typedef struct {
    const PyObject *awaiter, *via;
    uint32_t chain; /* its place plus one; 0 unless the task is suspended */
    vmprof_labels labels;
} reading;

typedef struct task {
    const PyObject *address;
    uintptr_t thread;
    glance glance;
    reading reading;
    unsigned restlessness;
    bool is_due, has_child;
    const struct task *parent;
} task;

typedef struct {
    const task *example;
    vmprof_labels labels;
    uint32_t count;
} stack;

static struct {
    bool is_under_way;
    size_t loop_count;
    uintptr_t threads[VP_MOST_LOOPS];
    const PyThreadState *states[VP_MOST_LOOPS];
    const PyObject *loops[VP_MOST_LOOPS];
    uint64_t steps; /* a digest of how far each loop had got at the last survey */
    size_t round, glances;
    vp_keyed tasks, earlier, chains, stacks;
} survey;

void vp_python_forget_tasks(void) {
    /* At a fork, the parent's collector may have been changing them. */
    vp_keyed *tables[] = {&survey.tasks, &survey.earlier, &survey.chains, &survey.stacks};
    for (size_t i = 0; !survey.is_under_way && i < Py_ARRAY_LENGTH(tables); i++)
        vp_keyed_free(tables[i]);
    memset(&survey, 0, sizeof survey);
}

/* Returns the digest of their steps, which is 0 if there are none. */
static uint64_t find_loops(vmprof_walk *walk) {
    uint64_t steps = 0;
    survey.loop_count = 0;
    for (size_t i = 0; i < VP_MOST_LOOPS; i++) {
        PyThreadState thread;
        const PyThreadState *address;
        walk->thread = atomic_load(&vp_loop_threads[i]);
        if (!walk->thread || !vp_python_sleeping_thread(walk, &thread, &address))
            continue;
        const PyObject *loop = address ? vp_running_loop(walk, address, &thread) : NULL;
        if (!loop) {
            atomic_store(&vp_loop_threads[i], 0);
            continue;
        }
        survey.threads[survey.loop_count] = walk->thread;
        survey.states[survey.loop_count] = address;
        survey.loops[survey.loop_count++] = loop;
        steps = vp_mix(vp_mix(steps, (uintptr_t)loop), thread.context_ver);
    }
    return steps;
}

static task *find_task(const vp_keyed *table, const PyObject *address) {
    ptrdiff_t place = vp_keyed_find(table, (uintptr_t)address);
    return place < 0 ? NULL : (task *)table->records + place;
}

static void glance_at(vmprof_walk *walk, const PyObject *address) {
    vp_future_head future;
    vp_task_fields fields;
    if (++survey.glances % GLANCES_BETWEEN_REFRESHES == 0)
        vmprof_walk_refresh(walk);
    if (find_task(&survey.tasks, address) || !vp_read_task(walk, address, &fields) ||
        !vmprof_walk_read(walk, address, &future, sizeof future))
        return;
    size_t loop = 0;
    while (loop < survey.loop_count && survey.loops[loop] != future.loop)
        loop++;
    task *now = loop < survey.loop_count
                    ? vp_keyed_add(&survey.tasks, (uintptr_t)address, sizeof *now)
                    : NULL;
    if (!now)
        return;
    *now = (task){address,
                  survey.threads[loop],
                  {fields.waiter, fields.coroutine, future.callback, future.callbacks}};
    const task *before = find_task(&survey.earlier, address);
    if (before) {
        now->reading = before->reading;
        now->restlessness = before->restlessness;
    }
    bool changed = before && memcmp(&before->glance, &now->glance, sizeof now->glance) != 0;
    now->restlessness += changed && now->restlessness < 4 * RESTLESS ? RESTLESS - 1 : 0;
    now->is_due =
        changed || !now->reading.chain || !fields.waiter || now->restlessness >= RESTLESS ||
        (survey.tasks.count + survey.round) % (survey.earlier.count / REGARDLESS + 1) == 0;
}

static uint32_t keep_chain(const chain *found) {
    uint64_t key = 0;
    for (size_t i = 0; i < found->count; i++)
        key = vp_mix(key, (uint64_t)found->awaits[i].code << 32 | found->awaits[i].position);
    ptrdiff_t place = vp_keyed_find(&survey.chains, key);
    if (place >= 0)
        return (uint32_t)place + 1;
    chain *kept = vp_keyed_add(&survey.chains, key, sizeof *kept);
    if (kept)
        *kept = *found;
    return kept ? (uint32_t)survey.chains.count : 0;
}

static reading read_task(vmprof_walk *walk, const PyObject *address, vp_new_codes *new_codes) {
    vp_task_fields fields;
    chain found;
    found.count = vp_read_task(walk, address, &fields)
                      ? vp_read_awaits(walk, &fields, found.awaits, new_codes)
                      : 0;
    reading result = {0};
    if (found.count) {
        result.chain = keep_chain(&found);
        result.labels = vp_python_labels_in(walk, fields.context);
        result.awaiter = vp_find_awaiter(walk, address, &result.via);
    }
    return result;
}

static void read_batch(vmprof_walk *walk, task *const *batch, size_t count) {
    vp_new_codes new_codes = {0};
    for (size_t i = 0; i < count; i++) {
        reading found = read_task(walk, batch[i]->address, &new_codes);
        if (batch[i]->restlessness && found.chain == batch[i]->reading.chain)
            batch[i]->restlessness--;
        batch[i]->reading = found;
    }
    vmprof_walk_refresh(walk);
    if (find_loops(walk) == survey.steps)
        return;
    bool torn = false;
    for (size_t i = 0; i < count; i++) {
        reading again = read_task(walk, batch[i]->address, &new_codes);
        if (memcmp(&again, &batch[i]->reading, sizeof again) != 0) {
            batch[i]->reading.chain = 0;
            torn = true;
        }
    }
    /* A code object that no task is known to hold may have died before it was described. */
    for (size_t i = 0; torn && i < new_codes.count; i++) {
        vmprof_code code = vmprof_walk_find_code(walk, new_codes.objects[i]);
        bool held = false;
        for (size_t j = 0; j < count && !held; j++) {
            uint32_t place = batch[j]->reading.chain;
            const chain *kept = (const chain *)survey.chains.records + (place ? place - 1 : 0);
            for (size_t k = 0; place && k < kept->count; k++)
                held |= kept->awaits[k].code == code;
        }
        if (!held)
            vmprof_forget_code(new_codes.objects[i]);
    }
}

static void read_due_tasks(vmprof_walk *walk) {
    task *tasks = survey.tasks.records, *batch[BATCH];
    size_t count = 0;
    for (size_t i = 0; i < survey.tasks.count; i++) {
        if (tasks[i].is_due)
            batch[count++] = &tasks[i];
        if (count == BATCH || (count && i + 1 == survey.tasks.count)) {
            read_batch(walk, batch, count);
            count = 0;
        }
    }
}

/* A task that waits for suspended ones is counted through them. */
static void link_tasks(void) {
    task *tasks = survey.tasks.records;
    for (size_t i = 0; i < survey.tasks.count; i++) {
        task *parent =
            tasks[i].reading.chain ? find_task(&survey.tasks, tasks[i].reading.awaiter) : NULL;
        if (parent && parent->reading.chain && parent->glance.waiter == tasks[i].reading.via) {
            tasks[i].parent = parent;
            parent->has_child = true;
        }
    }
}

static void count_task(const task *leaf) {
    vmprof_labels labels = survey.stacks.count < MOST_STACKS ? leaf->reading.labels : 0;
    uint64_t key = vp_mix(vp_mix(0, leaf->thread), labels);
    const task *next = leaf;
    for (int depth = 0; next && depth < MOST_ANCESTORS; depth++, next = next->parent)
        key = vp_mix(key, next->reading.chain);
    ptrdiff_t place = vp_keyed_find(&survey.stacks, key);
    stack *found = place >= 0 ? (stack *)survey.stacks.records + place
                              : vp_keyed_add(&survey.stacks, key, sizeof *found);
    if (found)
        *found = (stack){leaf, labels, found->count + 1};
}

static void report(vmprof_walk *walk, const stack *found) {
    const task *next = found->example;
    walk->thread = next->thread;
    for (int depth = 0; next && depth < MOST_ANCESTORS; depth++, next = next->parent) {
        const chain *kept = (const chain *)survey.chains.records + next->reading.chain - 1;
        for (size_t i = kept->count; i--;)
            vmprof_walk_frame(walk, kept->awaits[i].code, kept->awaits[i].position, 0);
    }
    walk->labels = found->labels;
    vmprof_walk_suspended(walk, found->count);
}

bool vp_python_survey(vmprof_walk *walk, bool anew) {
    if (anew)
        vp_python_forget_tasks();
    uint64_t steps = vp_asyncio_known() ? find_loops(walk) : 0;
    if (steps == survey.steps)
        return false;
    survey.is_under_way = true;
    survey.steps = steps;
    survey.round++;
    vp_keyed spare = survey.earlier;
    survey.earlier = survey.tasks;
    survey.tasks = spare;
    vp_keyed_empty(&survey.tasks);
    vp_keyed_empty(&survey.stacks);
    if (survey.chains.count > MOST_CHAINS) {
        vp_keyed_empty(&survey.chains);
        vp_keyed_empty(&survey.earlier);
    }
    if (steps)
        vp_list_tasks(walk, survey.states, survey.loop_count, glance_at);
    read_due_tasks(walk);
    link_tasks();
    const task *tasks = survey.tasks.records;
    for (size_t i = 0; i < survey.tasks.count; i++)
        if (tasks[i].reading.chain && !tasks[i].has_child)
            count_task(&tasks[i]);
    for (size_t i = 0; i < survey.stacks.count; i++)
        report(walk, (const stack *)survey.stacks.records + i);
    survey.is_under_way = false;
    return true;
}
