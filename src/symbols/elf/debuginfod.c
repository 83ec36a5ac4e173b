#include "symbols/debuginfod.h"

#include <string.h>
#include <unistd.h>

#include "base/progress.h"
#include "platform/library.h"
#include "symbols/elf/table.h"

struct vp_fetched_file {
    char *path;
    vp_image image;
    vp_symbol_table table;
    vp_found_symbol found;
};

static int show_progress(void *client, long done, long total) {
    (void)client;
    vp_progress(total > 0 ? (uint64_t)done : 0, total > 0 ? (uint64_t)total : 1);
    return 0;
}

/* The path of the file, to be freed; or NULL. */
static char *download(const char *build_id) {
    void *(*begin)(void);
    void (*set_progress)(void *, int (*)(void *, long, long));
    int (*find)(void *, const char *build_id, int size, char **path);
    void (*end)(void *);
    const vp_library_symbol symbols[] = {{"debuginfod_begin", (void *)&begin},
                                         {"debuginfod_set_progressfn", (void *)&set_progress},
                                         {"debuginfod_find_debuginfo", (void *)&find},
                                         {"debuginfod_end", (void *)&end}};
    void *client = vp_library_load("debuginfod", 1, symbols, VP_COUNT(symbols)) ? begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    set_progress(client, show_progress);
    int fd = find(client, build_id, 0, &path); /* a size of 0 means hexadecimal text */
    end(client);
    if (fd >= 0)
        close(fd);
    return fd >= 0 ? path : NULL;
}

vp_fetched_file *vp_debuginfod_fetch(const char *build_id) {
    /* It comes from a profile, and becomes part of a URL and of a path. */
    size_t length = strspn(build_id, "0123456789abcdef");
    if (!vp_debuginfod_is_wanted() || !length || length > 128 || build_id[length])
        return NULL;
    vp_fetched_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    vp_layout layout;
    file->image.fd = -1;
    file->path = download(build_id);
    if (!file->path || !vp_image_open(&file->image, file->path) ||
        !vp_image_layout(&file->image, &layout) ||
        !vp_image_has_build_id(&file->image, &layout, build_id)) {
        vp_fetched_file_close(file);
        return NULL;
    }
    vp_symbol_table_load(&file->table, &file->image, &layout.symtab, 0, UINT32_MAX);
    return file;
}

void vp_fetched_file_close(vp_fetched_file *file) {
    if (!file)
        return;
    vp_symbol_table_free(&file->table);
    vp_image_close(&file->image);
    free(file->path);
    free(file);
}

const char *vp_fetched_file_path(const vp_fetched_file *file) {
    return file->path;
}

const char *vp_fetched_file_symbol(vp_fetched_file *file, uint32_t address) {
    return vp_symbol_table_find(&file->table, &file->image, address, &file->found)
               ? file->found.name
               : NULL;
}
