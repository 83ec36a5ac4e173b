/* Goes through asyncio's own list of tasks, while loops add to it and take from it. */
#include "asyncio.h"

enum { MOST_TASKS = 1 << 21 };

#if VP_THREADS_KNOW_TASKS

/* A link counts if its two ends agree. If they do not, the walk backs up and reads afresh. */
static void list_thread(vmprof_walk *walk, const struct llist_node *head,
                        void (*found)(vmprof_walk *walk, const PyObject *task)) {
    enum { KEPT = 64, MOST_RETRIES = 16 };
    size_t offset = vp_asyncio_known()->task_fields + sizeof(vp_task_fields);
    const struct llist_node *trail[KEPT] = {head};
    for (size_t at = 0, oldest = 0, retries = 0, steps = 0; steps < MOST_TASKS; steps++) {
        const struct llist_node *next = VP_MEMBER(walk, struct llist_node, trail[at % KEPT], next);
        if (next == head)
            return;
        if (VP_MEMBER(walk, struct llist_node, next, prev) == trail[at % KEPT]) {
            trail[++at % KEPT] = next;
            oldest += at - oldest == KEPT;
            found(walk, (const PyObject *)((const char *)next - offset));
            continue;
        }
        if (++retries > MOST_RETRIES)
            return;
        vmprof_walk_refresh(walk);
        while (at > oldest && !VP_MEMBER(walk, struct llist_node, trail[at % KEPT], next))
            at--;
        if (retries % 4 == 0)
            at = oldest;
        if (at == oldest && !VP_MEMBER(walk, struct llist_node, trail[at % KEPT], next)) {
            at = oldest = 0;
            trail[0] = head;
        }
    }
}

void vp_list_tasks(vmprof_walk *walk, const PyThreadState *const *threads, size_t thread_count,
                   void (*found)(vmprof_walk *walk, const PyObject *task)) {
    for (size_t i = 0; i < thread_count; i++)
        list_thread(walk, &((const _PyThreadStateImpl *)threads[i])->asyncio_tasks_head, found);
}

#else

static int compare_addresses(const void *a, const void *b) {
    uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;
    return (first > second) - (first < second);
}

/* A set of weak references. In order of address, each page is read once. */
void vp_list_tasks(vmprof_walk *walk, const PyThreadState *const *threads, size_t thread_count,
                   void (*found)(vmprof_walk *walk, const PyObject *task)) {
    (void)threads, (void)thread_count;
    PySetObject set;
    if (!vmprof_walk_read(walk, vp_asyncio_known()->all_tasks, &set, sizeof set) ||
        (size_t)set.mask >= 8 * (size_t)MOST_TASKS)
        return;
    uintptr_t *tasks = malloc(((size_t)set.mask + 1) * sizeof *tasks);
    size_t count = 0;
    setentry entries[PySet_MINSIZE];
    for (Py_ssize_t slot = 0; tasks && slot + PySet_MINSIZE <= set.mask + 1 &&
                              vmprof_walk_read(walk, set.table + slot, entries, sizeof entries);
         slot += PySet_MINSIZE)
        for (const setentry *entry = entries; entry < entries + PySet_MINSIZE; entry++)
            /* A reference has the hash of its task, which is the task's address, rotated. */
            if (entry->key && entry->hash != -1)
                tasks[count++] =
                    (uintptr_t)entry->hash << 4 | (uintptr_t)entry->hash >> (8 * sizeof *tasks - 4);
    if (count)
        qsort(tasks, count, sizeof *tasks, compare_addresses);
    for (size_t i = 0; i < count; i++)
        found(walk, (const PyObject *)tasks[i]);
    free(tasks);
}

#endif
