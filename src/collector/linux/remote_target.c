#include "collector/linux/remote_target.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/linux/remote_modules.h"
#include "collector/linux/remote_threads.h"
#include "platform/files.h"
#include "platform/system.h"
#include "profile/source.h"
#include "recorder/labels.h"

typedef struct {
    vp_target base;
    vp_remote_context *context;
    vp_remote remote;
    vp_remote_threads threads;
    vp_remote_modules modules;
    vp_perf_files perf_files;
    vp_sender sender;
    vp_code_cache *codes;
    uintptr_t labels_variable;
    uint64_t labels_read_ns;
    /* The child of a vfork keeps its parent's memory alive, so only this shows its exec. */
    uint64_t first_stack, may_exec_until_ns;
    vp_buffer arguments;
    char executable[sizeof((vp_shared_header *)0)->executable + 1];
} remote_target;

static remote_target *self_of(vp_target *target) {
    return (remote_target *)target;
}

static uint64_t thread_cpu_ns(vp_target *target, vp_target_thread *thread) {
    return vp_remote_thread_cpu_ns(&self_of(target)->threads, thread);
}

static uint64_t thread_delay_ns(vp_target *target, vp_target_thread *thread) {
    return vp_remote_thread_delay_ns(&self_of(target)->threads, thread);
}

static bool thread_sleeps(vp_target *target, vp_target_thread *thread, vp_sleep *sleep) {
    return vp_remote_thread_sleeps(&self_of(target)->threads, thread, sleep);
}

static void thread_name(vp_target *target, vp_target_thread *thread,
                        char name[VP_THREAD_NAME_SIZE]) {
    vp_remote_thread_name(&self_of(target)->threads, thread, name);
}

static bool thread_is_stopped(vp_target *target, vp_target_thread *thread) {
    return vp_remote_thread_is_stopped(&self_of(target)->threads, thread);
}

static vp_switches thread_switches(vp_target *target, vp_target_thread *thread) {
    return vp_remote_thread_switches(&self_of(target)->threads, thread);
}

static void release_thread(vp_target *target, vp_target_thread *thread) {
    vp_remote_thread_release(&self_of(target)->threads, thread);
}

static void find_threads(vp_target *target, size_t known, void (*found)(vp_target_thread, void *),
                         void *context) {
    vp_remote_threads_find(&self_of(target)->threads, known, found, context);
}

static bool has_ended(vp_target *target) {
    remote_target *self = self_of(target);
    return vp_remote_has_ended(&self->remote) ||
           (self->may_exec_until_ns && vp_monotonic_ns() < self->may_exec_until_ns &&
            vp_remote_stat_number(&self->remote, VP_STAT_STACK_START) != self->first_stack);
}

static uint64_t cpu_ns(vp_target *target) {
    return vp_remote_cpu_ns(&self_of(target)->remote);
}

static int open_page_map(vp_target *target) {
    return vp_remote_open_file(&self_of(target)->remote, 0, "pagemap", O_RDONLY);
}

static unsigned cpu_count(vp_target *target) {
    return vp_remote_cpu_count(&self_of(target)->remote);
}

static uint64_t resident_bytes(vp_target *target) {
    char text[128];
    vp_remote_read(&self_of(target)->remote, 0, "statm", text, sizeof text);
    return vp_proc_parse_resident_bytes(text);
}

/* After an exec, the file would give another program's. An emulator or a loader puts its own words
 * before those that the recorder has given. */
static void read_arguments(remote_target *self) {
    char text[VP_MAX_NAME];
    size_t size = vp_remote_read(&self->remote, 0, "cmdline", text, sizeof text);
    bool has_prefix = size && self->arguments.size &&
                      memmem(text + 1, size - 1, self->arguments.bytes, self->arguments.size);
    if (size && !has_prefix && !has_ended(&self->base)) {
        self->arguments.size = 0;
        vp_buffer_add(&self->arguments, text, size + (text[size - 1] != 0));
    }
}

static void refresh_facts(remote_target *self) {
    vp_target *target = &self->base;
    vp_walker *walker;
    if (self->modules.problem.message[0])
        target->problem = self->modules.problem.message;
    for (unsigned i = 0; (walker = vp_walker_at(&self->modules.walkers, i)); i++) {
        target->vm = target->vm ? target->vm : walker->description;
        target->problem = target->problem ? target->problem : atomic_load(&walker->problem);
    }
    /* A library that the program has loaded takes the recording over from the preloaded one. */
    target->label_table =
        target->has_recorder ? target->shared.header->label_table : self->modules.label_table;
}

static void arguments(vp_target *target, vp_buffer *words) {
    remote_target *self = self_of(target);
    if (!has_ended(target)) {
        read_arguments(self);
        vp_remote_modules_refresh(&self->modules);
    }
    refresh_facts(self);
    if (!target->vm && target->has_recorder) {
        const vp_walker *namer = vp_remote_modules_namer(&self->modules, "python");
        target->vm = namer ? namer->description : NULL;
    }
    vp_buffer_add(words, self->arguments.bytes, self->arguments.size);
}

/* A process that we were pointed at may be hostile, and name any file that only we can read. One of
 * our own run may have left its root or its folder since it read the file, or have ended. */
static const char *locate_source(remote_target *self, const char *path) {
    const char *located = vp_remote_locate(&self->remote, path);
    return located || !self->base.has_recorder ? located : path;
}

static uint64_t source_hash(vp_target *target, const char *path) {
    path = locate_source(self_of(target), path);
    return path ? vp_source_hash(path) : 0;
}

static bool read_source(void *context, const char *path, uint64_t limit,
                        void (*take)(void *into, const void *bytes, size_t size), void *into) {
    path = locate_source(context, path);
    return path && vp_read_regular_file(path, limit, take, into);
}

/* The program makes the variable when it first uses labels. */
static uintptr_t labels_variable(remote_target *self) {
    uint64_t now = self->labels_variable ? 0 : vp_monotonic_ns();
    if (now >= self->labels_read_ns + VP_MILLISECOND && self->base.label_table) {
        self->labels_read_ns = now;
        self->remote.memory.copy(&self->remote.memory, &self->labels_variable,
                                 self->base.label_table + offsetof(vp_label_table, python_variable),
                                 sizeof self->labels_variable);
    }
    return self->labels_variable;
}

static vp_walk_setup walk_setup(vp_target *target, bool in_place) {
    static const vp_walk_client client = {vp_send_code, vp_send_code_gone, vp_send_thread_name};
    static vp_walkers none;
    remote_target *self = self_of(target);
    (void)in_place;
    vp_remote_modules_refresh(&self->modules);
    refresh_facts(self);
    vp_jit_hints *hints = self->modules.jit_hints;
    if (!self->codes &&
        (vp_walker_at(&self->modules.walkers, 0) || hints->descriptors[0] || hints->hotspot.heaps))
        self->codes = vp_pages_map(sizeof *self->codes);
    return (vp_walk_setup){.client = &client,
                           .context = &self->sender,
                           .walkers = self->codes ? &self->modules.walkers : &none,
                           .codes = self->codes,
                           .source = target->source,
                           .native = target->source->modules &&
                                     !(self->context->collector->flags & VMPROF_NO_NATIVE),
                           .labels_variable = labels_variable(self),
                           .jit_hints = hints,
                           .jit_tables = target->shared.jit_tables,
                           .perf_map = self->perf_files.map_file.fd};
}

static vp_walker *namer(vp_target *target, const char *name) {
    return vp_remote_modules_namer(&self_of(target)->modules, name);
}

static bool describe_module(vp_target *target, uint32_t number, vp_native_module *module) {
    return vp_remote_modules_describe(&self_of(target)->modules, number, module);
}

static vp_symbol symbol(vp_target *target, vp_place place) {
    return vp_remote_modules_symbol(&self_of(target)->modules, place);
}

static vp_perf_answer find_generated(vp_target *target, uint64_t address, vp_perf_moment moment,
                                     vp_perf_symbol *found) {
    remote_target *self = self_of(target);
    vp_perf_files *files = &self->perf_files;
    if (!files->inner_pid)
        vp_perf_files_open(files, &self->remote,
                           target->has_recorder
                               ? target->shared.header->pid
                               : (uint32_t)vp_remote_inner_id(&self->remote, self->remote.pid));
    if (moment.time_ns >= files->read_ns)
        vp_remote_modules_find_jits(&self->modules);
    return vp_perf_files_find(files, address, moment, found);
}

static void locate_generated(vp_target *target, vmprof_code_info *info,
                             char file[VMPROF_MAX_TEXT]) {
    remote_target *self = self_of(target);
    vp_catalog_locate_generated(&self->context->catalog, target->source,
                                vp_walker_named(&self->modules.walkers, VP_KIND_PYTHON), info,
                                file);
}

static uint32_t translate_module(vp_target *target, uint32_t number) {
    return (uint32_t)vp_map_get(&self_of(target)->modules.announced, number);
}

static bool receive(vp_target *target, vp_message_kind kind, const void *message, size_t size) {
    remote_target *self = self_of(target);
    vp_arrivals *arrivals = &self->context->arrivals;
    if (kind == VP_MESSAGE_MODULE)
        return vp_remote_modules_receive(&self->modules, message, size);
    if (kind != VP_MESSAGE_SPAWNED || size < sizeof(vp_bytes_message))
        return false;
    size_t place = arrivals->spawned_count++ % VP_COUNT(arrivals->spawned);
    uint32_t pid = (uint32_t)((const vp_bytes_message *)message)->number;
    /* Of a process in another namespace, we know only its own id. */
    arrivals->spawned[place].pid = pid == target->shared.header->pid ? self->remote.pid : pid;
    arrivals->spawned[place].since_ns = vp_monotonic_ns();
    return true;
}

static void free_target(vp_target *target) {
    remote_target *self = self_of(target);
    if (atomic_load(&target->shared.header->forking) > 0) {
        self->context->arrivals.forks++;
        self->context->arrivals.forked_ns = vp_monotonic_ns();
    }
    vp_remote_modules_free(&self->modules);
    vp_perf_files_free(&self->perf_files);
    vp_remote_threads_free(&self->threads);
    vp_remote_close(&self->remote);
    vp_pages_unmap(self->codes, sizeof *self->codes);
    vp_buffer_free(&self->arguments);
    munmap(target->shared.header, vp_shared_size(target->shared.capacity));
    free(self);
}

static remote_target *new_target(vp_remote_context *context, vp_remote remote, vp_shared shared) {
    static const vp_target_methods methods = {.thread_cpu_ns = thread_cpu_ns,
                                              .thread_delay_ns = thread_delay_ns,
                                              .thread_sleeps = thread_sleeps,
                                              .thread_name = thread_name,
                                              .thread_is_stopped = thread_is_stopped,
                                              .thread_switches = thread_switches,
                                              .release_thread = release_thread,
                                              .find_threads = find_threads,
                                              .has_ended = has_ended,
                                              .cpu_ns = cpu_ns,
                                              .cpu_count = cpu_count,
                                              .resident_bytes = resident_bytes,
                                              .open_page_map = open_page_map,
                                              .arguments = arguments,
                                              .source_hash = source_hash,
                                              .walk_setup = walk_setup,
                                              .namer = namer,
                                              .module = describe_module,
                                              .symbol = symbol,
                                              .receive = receive,
                                              .find_generated = find_generated,
                                              .locate_generated = locate_generated,
                                              .translate_module = translate_module,
                                              .free = free_target};
    remote_target *self = shared.header ? calloc(1, sizeof *self) : NULL;
    if (!self) {
        vp_remote_close(&remote);
        munmap(shared.header, vp_shared_size(shared.capacity));
        return NULL;
    }
    self->context = context;
    self->remote = remote;
    self->threads.remote = self->modules.remote = self->perf_files.remote = &self->remote;
    self->modules.jit_hints = self->perf_files.hints = &shared.header->jit_hints;
    self->perf_files.tables = shared.jit_tables;
    self->modules.perf_files = &self->perf_files;
    self->modules.catalog = &context->catalog;
    self->modules.executable = self->executable;
    self->modules.read_source = (vp_source_reader){read_source, self};
    self->sender = (vp_sender){context->collector->walk_reader.ring, VP_FIRST_COLLECTORS_CODE};
    self->base = (vp_target){.methods = &methods,
                             .shared = shared,
                             .clock = context->clock,
                             .is_opaque = remote.folder < 0 || !vp_remote_has_thread_clocks(),
                             .cpu_lag_ns = context->clock.tick_ns,
                             .source = &self->remote.memory,
                             .outer_pid = remote.pid};
    return self;
}

vp_target *vp_recorded_target_new(vp_remote_context *context, vp_remote remote, vp_shared shared) {
    remote_target *self = new_target(context, remote, shared);
    if (!self)
        return NULL;
    const vp_shared_header *header = shared.header;
    self->base.has_recorder = true;
    self->base.label_table = header->label_table;
    self->threads.is_nested = header->pid != remote.pid;
    memcpy(self->executable, header->executable, sizeof header->executable);
    char words[sizeof header->arguments + 2] = "";
    memcpy(words, header->arguments, sizeof header->arguments);
    for (const char *word = words; *word; word += strlen(word) + 1)
        vp_buffer_add(&self->arguments, word, strlen(word) + 1);
    return &self->base;
}

vp_target *vp_attached_target_new(vp_remote_context *context, vp_remote remote, uint64_t start_ns,
                                  uint64_t first_stack) {
    void *memory = vp_pages_map(vp_shared_size((vp_shared_capacity){0}));
    vp_shared shared = memory ? vp_shared_at(memory, (vp_shared_capacity){0}) : (vp_shared){0};
    remote_target *self = new_target(context, remote, shared);
    if (!self)
        return NULL;
    shared.header->pid = remote.pid;
    shared.header->parent_pid = (uint32_t)vp_remote_stat_number(&remote, VP_STAT_PARENT);
    shared.header->start_ns = start_ns;
    shared.header->start_cpu_ns = vp_remote_cpu_ns(&remote);
    self->threads.is_nested = vp_remote_inner_id(&remote, remote.pid) != remote.pid;
    self->first_stack = first_stack;
    self->may_exec_until_ns = first_stack ? start_ns + VP_SECOND : 0;
    read_arguments(self);
    return &self->base;
}
