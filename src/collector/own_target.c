#include "collector/own_target.h"

#include <stdlib.h>

#include "collector/own_modules.h"
#include "platform/page_map.h"
#include "platform/system.h"
#include "profile/source.h"
#include "recorder/interpreters.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/vm/registry.h"
#include "recorder/vms.h"

typedef struct {
    vp_target base;
    vp_symbols *symbols;
    vp_own_modules *modules; /* may be NULL */
} own_target;

static uint64_t thread_cpu_ns(vp_target *target, vp_target_thread *thread) {
    (void)target;
    thread->outer_id = thread->tid;
    return vp_thread_cpu_ns(thread->tid);
}

static uint64_t thread_delay_ns(vp_target *target, vp_target_thread *thread) {
    (void)target;
    return vp_thread_delay_ns(thread->tid);
}

static bool thread_sleeps(vp_target *target, vp_target_thread *thread, vp_sleep *sleep) {
    (void)target;
    return vp_thread_sleeps(thread->tid, sleep);
}

static void thread_name(vp_target *target, vp_target_thread *thread,
                        char name[VP_THREAD_NAME_SIZE]) {
    (void)target;
    vp_thread_name(thread->tid, name);
}

static vp_switches thread_switches(vp_target *target, vp_target_thread *thread) {
    (void)target;
    return vp_own_thread_switches(thread->tid);
}

static void release_thread(vp_target *target, vp_target_thread *thread) {
    (void)target;
    vp_threads_reap(thread->slot);
}

/* The recorder gives each a clock, and then announces it. */
static void find_threads(vp_target *target, size_t known, void (*found)(vp_target_thread, void *),
                         void *context) {
    (void)known, (void)found, (void)context;
    if (atomic_load(&target->shared.header->closed) != VP_CLOSED)
        vp_threads_discover(false);
}

static bool has_ended(vp_target *target) {
    (void)target;
    return false;
}

static uint64_t cpu_ns(vp_target *target) {
    (void)target;
    return vp_process_cpu_ns();
}

static int open_page_map(vp_target *target) {
    (void)target;
    return vp_page_map_open_own();
}

static uint64_t resident_bytes(vp_target *target) {
    (void)target;
    return vp_resident_bytes();
}

static void arguments(vp_target *target, vp_buffer *words) {
    vp_own_target_refresh(target);
    vp_process_arguments(words);
}

static uint64_t source_hash(vp_target *target, const char *path) {
    (void)target;
    return vp_source_hash(path);
}

static vp_walk_setup walk_setup(vp_target *target, bool in_place) {
    (void)target;
    return vp_own_walk_setup(in_place);
}

static vp_walker *namer(vp_target *target, const char *name) {
    (void)target;
    return vp_walker_named(&vp_own_walkers, name);
}

static bool describe_module(vp_target *target, uint32_t number, vp_native_module *module) {
    (void)target;
    const vp_loaded_module *loaded = vp_modules_get(number);
    *module = (vp_native_module){number, loaded->path, loaded->build_id, NULL, loaded->bias};
    vp_place place;
    for (unsigned i = 0; (module->vm = vp_walker_at(&vp_own_walkers, i)); i++)
        if (module->vm->methods->native_name && vp_modules_find(module->vm->own_address, &place) &&
            place.module == number)
            break;
    return true;
}

static vp_symbol symbol(vp_target *target, vp_place place) {
    own_target *self = (own_target *)target;
    vp_symbol found = vp_symbols_find(self->symbols, place);
    if (self->modules)
        vp_own_modules_examine(self->modules, place.module, &found);
    return found;
}

static vp_perf_answer find_generated(vp_target *target, uint64_t address, vp_perf_moment moment,
                                     vp_perf_symbol *found) {
    vp_own_modules *modules = ((own_target *)target)->modules;
    return modules ? vp_own_modules_find_generated(modules, address, moment, found)
                   : VP_PERF_MISSING;
}

static void locate_generated(vp_target *target, vmprof_code_info *info,
                             char file[VMPROF_MAX_TEXT]) {
    vp_own_modules *modules = ((own_target *)target)->modules;
    if (modules)
        vp_own_modules_locate_generated(modules, info, file);
}

static void await_writers(vp_target *target) {
    vp_read_sections_wait_while(&target->shared.header->asked,
                                atomic_load(&target->shared.header->answered));
}

static void free_target(vp_target *target) {
    vp_symbols_free(((own_target *)target)->symbols);
    vp_own_modules_free(((own_target *)target)->modules);
    free(target);
}

void vp_own_target_refresh(vp_target *target) {
    vp_walker *walker;
    target->problem = vp_interpreter_problem();
    for (unsigned i = 0; (walker = vp_walker_at(&vp_own_walkers, i)); i++) {
        target->vm = target->vm ? target->vm : walker->description;
        target->uses_safe_points |= walker->methods->request_safe_point != NULL;
    }
}

vp_target *vp_own_target_new(void) {
    static const vp_target_methods methods = {.thread_cpu_ns = thread_cpu_ns,
                                              .thread_delay_ns = thread_delay_ns,
                                              .thread_sleeps = thread_sleeps,
                                              .thread_name = thread_name,
                                              .thread_switches = thread_switches,
                                              .release_thread = release_thread,
                                              .find_threads = find_threads,
                                              .has_ended = has_ended,
                                              .cpu_ns = cpu_ns,
                                              .resident_bytes = resident_bytes,
                                              .open_page_map = open_page_map,
                                              .arguments = arguments,
                                              .source_hash = source_hash,
                                              .walk_setup = walk_setup,
                                              .namer = namer,
                                              .registered_code = vp_registry_get,
                                              .module = describe_module,
                                              .symbol = symbol,
                                              .find_generated = find_generated,
                                              .locate_generated = locate_generated,
                                              .await_writers = await_writers,
                                              .free = free_target};
    own_target *self = calloc(1, sizeof *self);
    if (self)
        self->symbols = vp_symbols_new();
    if (!self || !self->symbols) {
        free(self);
        return NULL;
    }
    self->modules = vp_own_modules_new(vp_recorder->shared);
    self->base = (vp_target){.methods = &methods,
                             .shared = vp_recorder->shared,
                             .clock = vp_recorder->clock,
                             .has_recorder = true,
                             .label_table = (uintptr_t)&vmprof_label_table_};
    return &self->base;
}
