#include "recorder/labels.h"

#include <string.h>

#include "platform/system.h"
#include "platform/thread_local.h"
#include "recorder/result.h"

static vp_intern sets;

uint32_t vp_labels_unpack(const char *set, size_t size, vp_label pairs[VP_MAX_LABELS]) {
    uint32_t count = 0;
    if (!size || set[size - 1])
        return 0;
    for (const char *key = set; key < set + size && count < VP_MAX_LABELS; count++) {
        const char *value = key + strlen(key) + 1;
        if (value == set + size || !*key || strlen(key) >= VP_MAX_NAME ||
            strlen(value) >= VP_MAX_NAME || (count && strcmp(pairs[count - 1].key, key) >= 0))
            break;
        pairs[count] = (vp_label){key, value};
        key = value + strlen(value) + 1;
    }
    return count;
}

static void pack(vp_buffer *set, vp_label pair) {
    vp_buffer_add(set, pair.key, strlen(pair.key) + 1);
    vp_buffer_add(set, pair.value, strlen(pair.value) + 1);
}

uint32_t vp_labels_pack_with(vp_buffer *into, const char *set, size_t size, vp_label pair) {
    vp_label pairs[VP_MAX_LABELS];
    uint32_t count = vp_labels_unpack(set, size, pairs), next = 0, packed = 1;
    into->size = 0;
    into->failed = false;
    for (; next < count && strcmp(pairs[next].key, pair.key) < 0; next++, packed++)
        pack(into, pairs[next]);
    pack(into, pair);
    next += next < count && !strcmp(pairs[next].key, pair.key);
    for (; next < count; next++, packed++)
        pack(into, pairs[next]);
    return packed;
}

static uint32_t pack_with(vp_buffer *into, vmprof_labels base, vp_label pair) {
    const vp_interned *set = vp_label_set_at(base);
    return vp_labels_pack_with(into, set ? set->bytes : "", set ? set->size : 0, pair);
}

/* 0 when memory ran out. */
static vmprof_labels publish(const vp_buffer *set) {
    if (!atomic_load(&vmprof_label_table_.sets))
        atomic_store(&vmprof_label_table_.sets, vp_pages_map(VP_LABEL_TABLE_SIZE * sizeof(void *)));
    _Atomic(const vp_interned *) *table = atomic_load(&vmprof_label_table_.sets);
    if (set->failed || !table)
        return 0;
    vmprof_labels labels = vp_intern_count(&sets) + 1 < VP_LABEL_TABLE_SIZE
                               ? vp_intern_add(&sets, set->bytes, set->size)
                               : vp_intern_find(&sets, set->bytes, set->size);
    if (labels)
        atomic_store(&table[labels], vp_intern_get(&sets, labels));
    return labels;
}

static vmprof_result add(vmprof_labels base, vp_label pair, vmprof_labels *result) {
    static vp_buffer set;
    if (base > vp_intern_count(&sets))
        return vp_refuse(VMPROF_INVALID, "%u is no set of labels", (unsigned)base);
    if (pack_with(&set, base, pair) > VP_MAX_LABELS)
        return vp_refuse(VMPROF_INVALID, "a sample can have at most %d labels", VP_MAX_LABELS);
    /* A label whose values never repeat, such as a request's id, must not use up the memory. */
    if (vp_intern_count(&sets) >= VP_MAX_LABEL_SETS && !vp_intern_find(&sets, set.bytes, set.size))
        pack_with(&set, vp_intern_count(&sets) < 2 * VP_MAX_LABEL_SETS ? base : 0,
                  (vp_label){pair.key, "[other]"});
    vmprof_labels labels = publish(&set);
    /* Once the table is full, a key that was never seen is left out. */
    if (!labels && vp_intern_count(&sets) + 1 < VP_LABEL_TABLE_SIZE)
        return vp_refuse(VMPROF_NO_MEMORY, "out of memory");
    *result = labels ? labels : base;
    return VMPROF_OK;
}

static bool is_text(const char *text) {
    return text && strlen(text) < VP_MAX_NAME;
}

vmprof_result vmprof_labels_with(vmprof_labels base, const char *key, const char *value,
                                 vmprof_labels *result) {
    if (!is_text(key) || !key[0] || !is_text(value) || !result)
        return vp_refuse(VMPROF_INVALID, "a label needs a key and a value of under %d bytes",
                         VP_MAX_NAME);
    vp_lock_take(&vp_labels_lock);
    vmprof_result outcome = add(base, (vp_label){key, value}, result);
    vp_lock_release(&vp_labels_lock);
    return outcome;
}

vmprof_labels vmprof_labels_swap(vmprof_labels labels) {
    static const vmprof_vm vm = {sizeof vm, "labels", .walk = vp_walk_thread_labels};
    static atomic_bool registered;
    if (!atomic_load_explicit(&registered, memory_order_relaxed) &&
        !atomic_exchange(&registered, true))
        vmprof_register_vm(&vm);
    volatile vmprof_labels *current = vp_own_labels();
    vmprof_labels before = *current;
    *current = labels;
    return before;
}
