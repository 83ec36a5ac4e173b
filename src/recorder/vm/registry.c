#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "platform/vm_lock.h"
#include "profile/records.h"
#include "recorder/result.h"
#include "recorder/vm/code_table.h"
#include "recorder/vm/shadow.h"

static vmprof_code last_code;
static vp_map origins; /* by hash; of two that collide, the later is not shared */
static vp_code_origin *latest_origin;

static bool is_origin(const vp_code_origin *origin, const char *kind, const char *file) {
    return origin && !strcmp(origin->file, file) && !strcmp(origin->kind, kind);
}

static bool is_word(const char *text) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.";
    return *text && !text[strspn(text, allowed)];
}

static vmprof_result refuse_length(const char *what) {
    return vp_refuse(VMPROF_INVALID, "a code object's %s is longer than %d bytes", what,
                     VMPROF_MAX_TEXT);
}

static vmprof_result refuse_memory(void) {
    return vp_refuse(VMPROF_NO_MEMORY, "out of memory for a code object");
}

/* Makes `latest_origin` the one for this kind and file. */
static vmprof_result choose_origin(const char *kind, const char *file) {
    if (is_origin(latest_origin, kind, file))
        return VMPROF_OK;
    size_t kind_size = strlen(kind) + 1, file_size = strlen(file) + 1;
    uint64_t hash = vp_hash_bytes(file, file_size) ^ vp_hash(vp_hash_bytes(kind, kind_size));
    vp_code_origin *origin = (vp_code_origin *)(uintptr_t)vp_map_get(&origins, hash);
    if (!is_origin(origin, kind, file)) {
        if (kind_size > VMPROF_MAX_TEXT + 1 || file_size > VMPROF_MAX_TEXT + 1)
            return refuse_length(kind_size > file_size ? "kind" : "file");
        if (!is_word(kind))
            return vp_refuse(VMPROF_INVALID, "a code object's kind must be one word");
        bool collides = origin != NULL;
        origin = malloc(sizeof *origin + file_size + kind_size);
        if (!origin)
            return refuse_memory();
        origin->hash = hash;
        origin->users = 0;
        origin->kind = memcpy(origin->file + file_size, kind, kind_size);
        memcpy(origin->file, file, file_size);
        if (!collides)
            vp_map_put(&origins, hash, (uintptr_t)origin);
    }
    latest_origin = origin;
    return VMPROF_OK;
}

static void leave_origin(vp_code_origin *origin) {
    if (--origin->users)
        return;
    if (vp_map_get(&origins, origin->hash) == (uintptr_t)origin)
        vp_map_remove(&origins, origin->hash);
    if (latest_origin == origin)
        latest_origin = NULL;
    free(origin);
}

static vmprof_result publish(vp_registered_code *added, const vmprof_code_info *info) {
    vmprof_code code = last_code + 1;
    if (code == VP_FIRST_DESCRIBED_CODE)
        return vp_refuse(VMPROF_NO_MEMORY, "all %u numbers for code objects are used", last_code);
    vp_code_page *page = atomic_load(&vp_code_pages[code / VP_CODES_IN_PAGE]);
    if (!page) {
        page = calloc(1, sizeof *page);
        if (!page)
            return refuse_memory();
        atomic_store(&vp_code_pages[code / VP_CODES_IN_PAGE], page);
    }
    vmprof_result result =
        choose_origin(info->kind ? info->kind : "vm", info->file ? info->file : "");
    if (result != VMPROF_OK)
        return result;
    added->origin = latest_origin;
    added->origin->users++;
    atomic_store_explicit(&page->codes[code % VP_CODES_IN_PAGE], added, memory_order_release);
    last_code = code;
    return VMPROF_OK;
}

static vmprof_result add_code(const vmprof_code_info *info, vmprof_code *code) {
    if (!info || !info->name || !*info->name)
        return vp_refuse(VMPROF_INVALID, "a code object needs a name");
    if (!code)
        return vp_refuse(VMPROF_INVALID, "there is nowhere to put the code object's number");
    size_t name_size = strlen(info->name) + 1;
    size_t table_size = info->line_table ? info->line_table_size : 0;
    if (name_size > VMPROF_MAX_TEXT + 1)
        return refuse_length("name");
    if (table_size > INT32_MAX)
        return vp_refuse(VMPROF_INVALID, "a code object's line table is larger than 2 GiB");

    size_t size = offsetof(vp_registered_code, name) + name_size + table_size;
    vp_registered_code *added = malloc(VP_MAX(size, sizeof *added));
    if (!added)
        return refuse_memory();
    added->line = info->line;
    added->line_table_size = (uint32_t)table_size;
    added->name_size = (uint16_t)name_size;
    added->retired = false;
    memcpy(added->name, info->name, name_size);
    if (table_size)
        memcpy(added->name + name_size, info->line_table, table_size);

    vp_vm_lock();
    vmprof_result result = publish(added, info);
    if (result == VMPROF_OK)
        *code = last_code; /* NOLINT(clang-analyzer-unix.Malloc): an atomic slot holds it */
    else
        free(added);
    vp_vm_unlock();
    return result;
}

/* A process that registers no code has no use for the shadow stack, and its samples skip it. */
static void start_shadow_stack(void) {
    static const vmprof_vm shadow = {sizeof shadow, "shadow stack", .walk = vp_shadow_walk};
    static atomic_bool started;
    if (atomic_load(&started) || atomic_exchange(&started, true))
        return;
    vmprof_code switching = 0;
    add_code(&(vmprof_code_info){VP_KIND_MARKER, "[switching stacks]"}, &switching);
    atomic_store(&vp_switching_code, switching);
    vmprof_register_vm(&shadow);
}

vmprof_result vmprof_register_code(const vmprof_code_info *info, vmprof_code *code) {
    start_shadow_stack();
    return add_code(info, code);
}

static void release_code(void *number) {
    vmprof_code code = (vmprof_code)(uintptr_t)number;
    size_t index = code / VP_CODES_IN_PAGE;
    vp_code_page *page = atomic_load(&vp_code_pages[index]);
    vp_registered_code *released = atomic_exchange(&page->codes[code % VP_CODES_IN_PAGE], NULL);
    leave_origin(released->origin);
    free(released);
    if (++page->released == VP_CODES_IN_PAGE)
        free(atomic_exchange(&vp_code_pages[index], NULL));
}

bool vp_registry_is_live(vmprof_code code) {
    const vp_registered_code *found = vp_code_table_find(code);
    return found && !found->retired;
}

vmprof_result vmprof_retire_code(vmprof_code code) {
    vp_vm_lock();
    bool live = vp_registry_is_live(code);
    if (live) {
        vp_code_table_find(code)->retired = true;
        vp_vm_retire(release_code, (void *)(uintptr_t)code);
    }
    vp_vm_unlock();
    return live ? VMPROF_OK : vp_refuse(VMPROF_INVALID, "code object %u is not registered", code);
}
