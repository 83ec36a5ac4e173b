/* Handlers read the registry and the JIT map without a lock, and samples wait in the ring before
 * they are named. So what is retired during a recording is freed two drains later. */
#include "base/array.h"
#include "platform/vm_lock.h"
#include "recorder/vm/registry.h"

typedef struct {
    void (*release)(void *object);
    void *object;
} retired;

typedef VP_ARRAY(retired) generation;

static generation young, old;
static atomic_bool recording;

static void release_all(generation *list) {
    for (size_t i = 0; i < list->count; i++)
        list->items[i].release(list->items[i].object);
    vp_array_free(list);
}

/* A write, so that a reader who arrives later sees all that was unlinked before it. */
static bool has_readers(void) {
    return atomic_fetch_add(&vp_vm_readers, 0) != 0;
}

static bool release_if_unread(void) {
    if (has_readers() || atomic_load(&recording))
        return false;
    release_all(&old);
    release_all(&young);
    return true;
}

void vp_vm_retire(void (*release)(void *object), void *object) {
    if (release_if_unread())
        release(object);
    else /* Without memory to note it in, the object just stays. */
        (void)vp_array_push(&young, (retired){release, object});
}

void vp_vm_reclaim(void) {
    if (!vp_vm_try_lock())
        return;
    if (!has_readers()) {
        release_all(&old);
        old = young;
        young = (generation){0};
    }
    vp_vm_unlock();
}

void vp_vm_recording(bool on) {
    atomic_store(&recording, on);
    if (on) {
        has_readers(); /* orders the coming samples after any retirement that saw no recording */
    } else if (vp_vm_try_lock()) {
        release_if_unread();
        vp_vm_unlock();
    }
}
