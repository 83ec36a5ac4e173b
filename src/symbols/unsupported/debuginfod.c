/* The servers have debug files only for ELF modules. */
#include "symbols/debuginfod.h"

vp_fetched_file *vp_debuginfod_fetch(const char *build_id) {
    (void)build_id;
    return NULL;
}

void vp_fetched_file_close(vp_fetched_file *file) {
    (void)file;
}

const char *vp_fetched_file_path(const vp_fetched_file *file) {
    (void)file;
    return "";
}

const char *vp_fetched_file_symbol(vp_fetched_file *file, uint32_t address) {
    (void)file, (void)address;
    return NULL;
}
