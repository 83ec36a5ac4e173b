/* Runs in the signal handler. */
/* Code objects that are known by their address, and described at first sight. */
#include "walk/walk.h"

vmprof_code vmprof_walk_find_code(vmprof_walk *given, const void *object) {
    return vp_code_cache_find(((vp_walk *)given)->setup.codes, (uintptr_t)object);
}

vmprof_code vmprof_walk_describe_code(vmprof_walk *given, const void *object,
                                      const vmprof_code_info *info) {
    vp_walk *walk = (vp_walk *)given;
    vmprof_code_info whole = {
        .kind = info->kind ? info->kind : walk->walker->name,
        .name = info->name ? info->name : "",
        .file = info->file ? info->file : "",
        .line = info->line,
        .line_table = info->line_table ? info->line_table : "",
        .line_table_size =
            info->line_table ? VP_MIN(info->line_table_size, VMPROF_SCRATCH_SIZE) : 0};
    vmprof_code code = walk->setup.client->describe(walk, object, &whole), uncached = code;
    walk->overflowed |= !code;
    if (code && walk->new_code_count < VP_MAX_NEW_CODES) {
        walk->new_codes[walk->new_code_count++] = (uintptr_t)object;
        uncached = vp_code_cache_put(walk->setup.codes, (uintptr_t)object, code);
    }
    if (uncached)
        walk->setup.client->retire(walk, uncached);
    return code;
}

void vp_walk_forget_code(vp_walk *walk, const void *object) {
    for (vmprof_code code; (code = vp_code_cache_remove(walk->setup.codes, (uintptr_t)object));)
        walk->setup.client->retire(walk, code);
}
