/* Runs in the signal handler. */
/* The walks of this process know code objects by their address, from first sight until they die. */
#include "base/map.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/vm/jit.h"
#include "recorder/vms.h"

/* Most objects die undescribed, and this tells so without entering a read section. */
static atomic_bool *mark_of(const void *object) {
    static atomic_bool marks[1 << 14];
    return &marks[vp_hash((uintptr_t)object) % VP_COUNT(marks)];
}

static vmprof_code describe(vp_walk *walk, const void *object, const vmprof_code_info *info) {
    atomic_store(mark_of(object), true);
    return vp_send_code(walk, object, info);
}

vp_walk_setup vp_own_walk_setup(bool in_place) {
    static const vp_walk_client client = {describe, vp_send_code_gone, vp_send_thread_name,
                                          vp_jit_find};
    return (vp_walk_setup){
        .client = &client,
        .context = &vp_recorder->sender,
        .walkers = &vp_own_walkers,
        .codes = in_place ? &vp_recorder->handlers_codes : &vp_recorder->collectors_codes,
        .native = !(vp_recorder->flags & VMPROF_NO_NATIVE),
        .jit = vp_jit_is_used(),
        .jit_hints =
            atomic_load(&vp_copying_is_fatal) ? NULL : &vp_recorder->shared.header->jit_hints,
        .jit_tables = vp_recorder->shared.jit_tables,
        .labels_variable = atomic_load(&vmprof_label_table_.python_variable)};
}

static void forget_in(vp_code_cache *cache, const void *object) {
    for (vmprof_code code; (code = vp_code_cache_remove(cache, (uintptr_t)object));)
        vp_send_bytes(&vp_recorder->sender.ring, VP_MESSAGE_CODE_GONE, code, "", 0);
}

void vmprof_forget_code(const void *object) {
    vp_read_section section;
    if (!atomic_load(mark_of(object)) || !vp_read_section_enter(&section))
        return;
    forget_in(&vp_recorder->handlers_codes, object);
    forget_in(&vp_recorder->collectors_codes, object);
    vp_read_section_leave(&section);
}
