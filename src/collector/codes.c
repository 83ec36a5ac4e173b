#include "collector/codes.h"

#include <string.h>

/* Longer than a handler can lose its CPU for, on all but a hopeless machine. */
#define GRACE_NS (500 * VP_MILLISECOND)
/* The recorder retires all but some ten thousand, so only a hostile process comes near this. */
#define MOST_BYTES ((size_t)256 << 20)

typedef struct {
    vp_walker *namer;
    size_t size;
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

static void drop(vp_codes *codes, vmprof_code code) {
    description *old = description_in(vp_map_remove(&codes->described, code));
    codes->bytes -= old ? old->size : 0;
    free(old);
}

void vp_codes_add(vp_codes *codes, vmprof_code code, vmprof_code_info info, vp_walker *namer) {
    if (namer && namer->methods->full_name)
        info.name = namer->methods->full_name(namer, &info);
    size_t size = sizeof(description) + info.line_table_size + strlen(info.name) +
                  strlen(info.file) + strlen(info.kind) + 3;
    description *kept = codes->bytes < MOST_BYTES ? malloc(size) : NULL;
    if (!kept)
        return;
    char *next = kept->bytes;
    info.line_table = keep(&next, info.line_table, info.line_table_size);
    info.name = keep(&next, info.name, strlen(info.name) + 1);
    info.file = keep(&next, info.file, strlen(info.file) + 1);
    info.kind = keep(&next, info.kind, strlen(info.kind) + 1);
    kept->namer = namer;
    kept->size = size;
    kept->info = info;
    drop(codes, code);
    if (vp_map_put(&codes->described, code, (uintptr_t)kept))
        codes->bytes += size;
    else
        free(kept);
}

void vp_codes_retire(vp_codes *codes, vmprof_code code) {
    if (vp_map_get(&codes->described, code))
        (void)vp_array_push(&codes->retired, code);
}

void vp_codes_pin(vp_codes *codes, vmprof_code code, int change) {
    int64_t pins = (int64_t)vp_map_remove(&codes->pins, code) + change;
    if (pins > 0)
        vp_map_put(&codes->pins, code, (uint64_t)pins);
}

void vp_codes_sweep(vp_codes *codes, uint64_t now_ns) {
    if (now_ns - codes->swept_ns < GRACE_NS)
        return;
    codes->swept_ns = now_ns;
    for (size_t i = 0; i < codes->ripe; i++)
        if (vp_map_get(&codes->pins, codes->retired.items[i]))
            vp_codes_retire(codes, codes->retired.items[i]);
        else
            drop(codes, codes->retired.items[i]);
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
    vp_map_free(&codes->pins);
}

bool vp_codes_find(const vp_codes *codes, vp_target *target, vmprof_code code, uint32_t position,
                   vmprof_code_info *info, uint32_t *line) {
    const description *described = description_in(vp_map_get(&codes->described, code));
    bool is_registered = !described && code < VP_FIRST_DESCRIBED_CODE &&
                         target->methods->registered_code &&
                         target->methods->registered_code(code, info);
    if (described)
        *info = described->info;
    else if (!is_registered)
        return false;
    vp_walker *namer = described ? described->namer : target->methods->namer(target, info->kind);
    if (namer && namer->methods->line)
        *line = namer->methods->line(namer, info, position);
    else /* A position is a line only if the code's VM is known to have no table for it. */
        *line = namer || is_registered ? position : 0;
    return true;
}
