#include "recorder/labels.h"

#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "platform/thread_local.h"
#include "recorder/bindings.h"
#include "recorder/lock.h"
#include "recorder/result.h"

static vp_lock lock;
static vp_intern sets; /* each is its keys and values in turn, with their NULs */
static vp_intern caveats;

static uint32_t unpack(vmprof_labels labels, vp_label *pairs) {
    uint32_t count = 0;
    if (!labels || labels > vp_intern_count(&sets))
        return 0;
    const vp_interned *set = vp_intern_get(&sets, labels);
    for (const char *key = set->bytes; key < set->bytes + set->size; count++) {
        pairs[count] = (vp_label){key, key + strlen(key) + 1};
        key = pairs[count].value + strlen(pairs[count].value) + 1;
    }
    return count;
}

uint32_t vp_labels_get(vmprof_labels labels, vp_label pairs[VP_MAX_LABELS]) {
    vp_lock_take(&lock);
    uint32_t count = unpack(labels, pairs);
    vp_lock_release(&lock);
    return count;
}

static void pack(vp_buffer *set, const char *key, const char *value) {
    vp_buffer_add(set, key, strlen(key) + 1);
    vp_buffer_add(set, value, strlen(value) + 1);
}

/* Returns how many pairs it packed. */
static uint32_t pack_with(vp_buffer *set, vmprof_labels base, const char *key, const char *value) {
    vp_label pairs[VP_MAX_LABELS];
    uint32_t count = unpack(base, pairs), next = 0, packed = 1;
    set->size = 0;
    set->failed = false;
    for (; next < count && strcmp(pairs[next].key, key) < 0; next++, packed++)
        pack(set, pairs[next].key, pairs[next].value);
    pack(set, key, value);
    next += next < count && !strcmp(pairs[next].key, key);
    for (; next < count; next++, packed++)
        pack(set, pairs[next].key, pairs[next].value);
    return packed;
}

static vmprof_result add(vmprof_labels base, const char *key, const char *value,
                         vmprof_labels *result) {
    static vp_buffer set;
    if (base > vp_intern_count(&sets))
        return vp_refuse(VMPROF_INVALID, "%u is no set of labels", (unsigned)base);
    if (pack_with(&set, base, key, value) > VP_MAX_LABELS)
        return vp_refuse(VMPROF_INVALID, "a sample can have at most %d labels", VP_MAX_LABELS);
    /* A label whose values never repeat, such as a request's id, must not use up the memory. */
    if (vp_intern_count(&sets) >= VP_MAX_LABEL_SETS && !vp_intern_find(&sets, set.bytes, set.size))
        pack_with(&set, vp_intern_count(&sets) < 2 * VP_MAX_LABEL_SETS ? base : 0, key, "[other]");
    vmprof_labels labels = set.failed ? 0 : vp_intern_add(&sets, set.bytes, set.size);
    if (!labels)
        return vp_refuse(VMPROF_NO_MEMORY, "out of memory");
    *result = labels;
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
    vp_lock_take(&lock);
    vmprof_result outcome = add(base, key, value, result);
    vp_lock_release(&lock);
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

atomic_uintptr_t vp_python_labels_variable;

void vmprof_set_python_labels_(const void *variable) {
    atomic_store(&vp_python_labels_variable, (uintptr_t)variable);
}

vmprof_result vmprof_add_caveat(const char *sentence) {
    if (!is_text(sentence))
        return vp_refuse(VMPROF_INVALID, "a caveat is a text of under %d bytes", VP_MAX_NAME);
    vp_lock_take(&lock);
    bool added = vp_intern_text(&caveats, sentence);
    vp_lock_release(&lock);
    return added ? VMPROF_OK : vp_refuse(VMPROF_NO_MEMORY, "out of memory");
}

const char *vp_caveat_at(unsigned index) {
    vp_lock_take(&lock);
    const char *caveat =
        index < vp_intern_count(&caveats) ? vp_intern_get(&caveats, index + 1)->bytes : NULL;
    vp_lock_release(&lock);
    return caveat;
}

void vp_labels_before_fork(void) {
    vp_lock_take(&lock);
}

void vp_labels_after_fork(void) {
    vp_lock_release(&lock);
}
