#include "platform/files.h"

#include <string.h>

bool vp_paths_add(vp_paths *paths, const char *directory, const char *name, vp_error *error) {
    vp_buffer path = {0};
    vp_buffer_printf(&path, "%s/%s", directory, name);
    bool wanted = name[0] != '.' && vp_file_size(vp_buffer_text(&path));
    bool ok = !path.failed && (!wanted || vp_array_push(paths, (char *)path.bytes));
    if (!ok || !wanted)
        vp_buffer_free(&path);
    return ok || vp_fail_memory(error);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void vp_paths_sort(vp_paths *paths, size_t first) {
    if (paths->count > first)
        qsort((void *)(paths->items + first), paths->count - first, sizeof(char *), compare_paths);
}

void vp_paths_free(vp_paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    vp_array_free(paths);
}
