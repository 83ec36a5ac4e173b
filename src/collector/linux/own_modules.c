#include "collector/own_modules.h"

#include <fcntl.h>
#include <unistd.h>

#include "collector/linux/catalog.h"
#include "collector/linux/perf_files.h"
#include "platform/system.h"
#include "recorder/recorder.h"
#include "recorder/vms.h"

struct vp_own_modules {
    vp_catalog catalog;
    vp_perf_files perf_files;
    vp_jit_hints *hints;
    vp_back_off jit_searches;
};

vp_own_modules *vp_own_modules_new(vp_shared shared) {
    vp_own_modules *self = calloc(1, sizeof *self);
    if (self) {
        self->hints = self->perf_files.hints = &shared.header->jit_hints;
        self->perf_files.tables = shared.jit_tables;
    }
    return self;
}

void vp_own_modules_free(vp_own_modules *self) {
    if (!self)
        return;
    vp_catalog_free(&self->catalog);
    vp_perf_files_free(&self->perf_files);
    free(self);
}

/* Another thread may unload a module at any moment, so the catalog reads only copies. */
static bool has_catalog(vp_own_modules *self) {
    if (atomic_load(&vp_copying_is_fatal))
        return false;
    if (self->catalog.walk || vp_catalog_open(&self->catalog))
        return true;
    vp_catalog_free(&self->catalog);
    return false;
}

static vp_known_file *examine(vp_own_modules *self, const vp_module_file *module,
                              vp_jit_search search) {
    vp_known_file *file =
        has_catalog(self) ? vp_catalog_file(&self->catalog, module->mapping) : NULL;
    if (!file)
        return NULL;
    vp_catalog_examine(&self->catalog, file, module->mapping, NULL);
    vp_catalog_give_jit_hints(&self->catalog, file, module, self->hints, search);
    return file;
}

void vp_own_modules_examine(vp_own_modules *self, uint32_t number, vp_symbol *symbol) {
    vp_module_file module = vp_own_module_file(number);
    vp_known_file *file = examine(self, &module, VP_SEARCH_SMALL);
    if (file)
        vp_catalog_name_method(&self->catalog, file, &module,
                               vp_walker_named(&vp_own_walkers, VP_KIND_PYTHON), symbol);
}

static bool note_mapping(const vp_proc_mapping *mapping, void *files) {
    if (mapping->executable)
        vp_perf_files_note_mapping(files, mapping->path);
    return true;
}

static void find_jits(vp_own_modules *self) {
    if (vp_monotonic_ns() < self->jit_searches.next_ns)
        return;
    vp_proc_list_mappings(AT_FDCWD, "/proc/thread-self/maps", note_mapping, &self->perf_files);
    for (uint32_t number = vp_mappings_count(&vp_own_mappings); number; number--) {
        if (!vp_mappings_is_live(&vp_own_mappings, number))
            continue;
        vp_module_file module = vp_own_module_file(number);
        examine(self, &module, VP_SEARCH_ALL);
    }
    vp_back_off_from(&self->jit_searches, vp_monotonic_ns());
}

vp_perf_answer vp_own_modules_find_generated(vp_own_modules *self, uint64_t address,
                                             vp_perf_moment moment, vp_perf_symbol *symbol) {
    vp_perf_files *files = &self->perf_files;
    if (!files->inner_pid) {
        vp_remote process;
        vp_remote_open(&process, (uint32_t)getpid(), -1);
        vp_perf_files_open(files, &process, process.pid);
        vp_remote_close(&process);
    }
    if (moment.time_ns >= files->read_ns)
        find_jits(self);
    return vp_perf_files_find(files, address, moment, symbol);
}

void vp_own_modules_locate_generated(vp_own_modules *self, vmprof_code_info *info,
                                     char file[VMPROF_MAX_TEXT]) {
    if (has_catalog(self))
        vp_catalog_locate_generated(&self->catalog, NULL,
                                    vp_walker_named(&vp_own_walkers, VP_KIND_PYTHON), info, file);
}
