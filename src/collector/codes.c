#include "collector/codes.h"

#include <string.h>

#include "recorder/vm/registry.h"
#include "recorder/vms.h"

typedef struct {
    vp_walker *vm;
    vmprof_code_info info;
    char bytes[]; /* what `info` points to */
} description;

static description *description_in(uint64_t value) {
    return (description *)(uintptr_t)value;
}

static const void *keep(char **next, const void *bytes, size_t size) {
    *next += size;
    return memcpy(*next - size, bytes, size);
}

void vp_codes_add(vp_codes *codes, const vp_code_message *message) {
    const char *name = message->bytes + message->line_table_size, *file = name + strlen(name) + 1;
    vmprof_code_info info = {message->kind, name,           file,
                             message->line, message->bytes, message->line_table_size};
    if (message->vm->methods->full_name)
        name = message->vm->methods->full_name(message->vm, &info);
    size_t name_size = strlen(name) + 1, file_size = strlen(file) + 1;
    description *kept = malloc(sizeof *kept + info.line_table_size + name_size + file_size);
    if (!kept)
        return;
    char *next = kept->bytes;
    info.line_table = keep(&next, info.line_table, info.line_table_size);
    info.name = keep(&next, name, name_size);
    info.file = keep(&next, file, file_size);
    kept->vm = message->vm;
    kept->info = info;
    free(description_in(vp_map_remove(&codes->described, message->code)));
    if (!vp_map_put(&codes->described, message->code, (uintptr_t)kept))
        free(kept);
}

void vp_codes_retire(vp_codes *codes, vmprof_code code) {
    (void)vp_array_push(&codes->retired, code);
}

void vp_codes_sweep(vp_codes *codes) {
    for (size_t i = 0; i < codes->ripe; i++)
        free(description_in(vp_map_remove(&codes->described, codes->retired.items[i])));
    codes->retired.count -= codes->ripe;
    if (codes->ripe)
        memmove(codes->retired.items, codes->retired.items + codes->ripe,
                codes->retired.count * sizeof *codes->retired.items);
    codes->ripe = codes->retired.count;
}

void vp_codes_free(vp_codes *codes) {
    for (size_t i = 0; i < codes->described.capacity; i++)
        free(description_in(codes->described.entries[i].value));
    vp_map_free(&codes->described);
    vp_array_free(&codes->retired);
}

bool vp_codes_find(const vp_codes *codes, vmprof_code code, uint32_t position,
                   vmprof_code_info *info, uint32_t *line) {
    const description *described = description_in(vp_map_get(&codes->described, code));
    if (described)
        *info = described->info;
    else if (code >= VP_FIRST_DESCRIBED_CODE || !vp_registry_get(code, info))
        return false;
    vp_walker *vm = described ? described->vm : vp_walker_named(&vp_own_walkers, info->kind);
    *line = vm && vm->methods->line ? vm->methods->line(vm, info, position) : position;
    return true;
}
