/* Runs in the signal handler. */
/* Code objects that are known by their address, from first sight until they die. */
#include "base/map.h"
#include "capture/gate.h"
#include "capture/recording.h"
#include "vm/registry.h"

static atomic_uint described;

/* Most objects die undescribed, and this tells so without entering the gate. */
static atomic_bool *mark_of(const void *object) {
    static atomic_bool marks[1 << 14];
    return &marks[vp_hash((uintptr_t)object) % VP_COUNT(marks)];
}

static void send_gone(vmprof_code code) {
    vp_code_gone_message *gone =
        code ? vp_queue_send(&vp_shared->queue, VP_MESSAGE_CODE_GONE, sizeof *gone) : NULL;
    if (gone)
        gone->code = code;
}

vmprof_code vmprof_walk_find_code(vmprof_walk *given, const void *object) {
    return vp_code_cache_find(((vp_walk *)given)->codes, (uintptr_t)object);
}

static char *add_text(char *next, const char *text, size_t length) {
    memcpy(next, text, length);
    next[length] = 0;
    return next + length + 1;
}

vmprof_code vmprof_walk_describe_code(vmprof_walk *given, const void *object,
                                      const vmprof_code_info *info) {
    vp_walk *walk = (vp_walk *)given;
    const char *name = info->name ? info->name : "", *file = info->file ? info->file : "";
    size_t name_length = strnlen(name, VP_MAX_NAME - 1);
    size_t file_length = strnlen(file, VP_MAX_NAME - 1);
    size_t table_size = info->line_table ? VP_MIN(info->line_table_size, VMPROF_SCRATCH_SIZE) : 0;
    vp_code_message *message =
        vp_queue_send(&vp_shared->queue, VP_MESSAGE_CODE,
                      sizeof *message + table_size + name_length + file_length + 2);
    if (!message) {
        walk->overflowed = true;
        return 0;
    }
    vmprof_code code =
        VP_FIRST_DESCRIBED_CODE + atomic_fetch_add(&described, 1) % VP_FIRST_DESCRIBED_CODE;
    message->vm = walk->vm;
    message->kind = info->kind ? info->kind : walk->vm->name;
    message->code = code;
    message->line = info->line;
    message->line_table_size = (uint32_t)table_size;
    if (table_size)
        memcpy(message->bytes, info->line_table, table_size);
    add_text(add_text(message->bytes + table_size, name, name_length), file, file_length);

    if (walk->new_code_count == VP_MAX_NEW_CODES) {
        send_gone(code);
    } else {
        atomic_store(mark_of(object), true);
        walk->new_codes[walk->new_code_count++] = (uintptr_t)object;
        send_gone(vp_code_cache_put(walk->codes, (uintptr_t)object, code));
    }
    return code;
}

void vp_forget_code_in(vp_code_cache *cache, uintptr_t object) {
    for (vmprof_code code; (code = vp_code_cache_remove(cache, object));)
        send_gone(code);
}

void vmprof_forget_code(const void *object) {
    vp_gate_pass pass;
    if (!atomic_load(mark_of(object)) || !vp_gate_admit(&pass))
        return;
    vp_forget_code_in(&vp_shared->handlers_codes, (uintptr_t)object);
    vp_forget_code_in(&vp_shared->collectors_codes, (uintptr_t)object);
    vp_gate_dismiss(&pass);
}
