#include "collector/frames.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "collector/collector.h"

void vp_frames_forget(vp_frames *frames) {
    frames->functions_before += vp_intern_count(&frames->functions);
    frames->frames_before += vp_intern_count(&frames->frames);
    vp_intern_free(&frames->functions);
    vp_intern_free(&frames->frames);
    vp_map_free(&frames->by_raw);
    vp_map_free(&frames->by_native_function);
    vp_map_free(&frames->source_hashes);
    vp_map_free(&frames->modules);
}

/* Gives the record's place in the table, and whether it is new there. */
static bool is_new(vp_frames *frames, vp_intern *table, const void *key, size_t size, vp_id *id) {
    uint32_t count = vp_intern_count(table);
    *id = key ? vp_intern_add(table, key, size) : 0;
    if (!*id && !frames->sink->failed)
        frames->sink->failed = !vp_fail_memory(&frames->sink->error);
    return *id > count;
}

static uint64_t source_hash(vp_frames *frames, const char *path) {
    enum { UNREADABLE = 1 };
    vp_target *target = frames->process->target;
    uint64_t key = vp_hash_bytes(path, strlen(path));
    uint64_t hash = vp_map_get(&frames->source_hashes, key);
    if (!hash) {
        hash = target->methods->source_hash(target, path);
        vp_map_put(&frames->source_hashes, key, hash ? hash : UNREADABLE);
    }
    return hash == UNREADABLE ? 0 : hash;
}

static vp_id define_function(vp_frames *frames, vp_function function) {
    vp_buffer key = {0};
    vp_buffer_printf(&key, "%u %u %s %s%c%s", function.module, function.line, function.kind,
                     function.name, 0, function.file);
    vp_id id;
    if (is_new(frames, &frames->functions, key.failed ? NULL : key.bytes, key.size, &id)) {
        if (function.file[0])
            function.source_hash = source_hash(frames, function.file);
        frames->sink->methods->function(frames->sink, &function);
    }
    vp_buffer_free(&key);
    return frames->functions_before + id;
}

static vp_id define_frame(vp_frames *frames, vp_function function, vp_frame frame) {
    frame.function = define_function(frames, function);
    vp_id id;
    if (is_new(frames, &frames->frames, &frame, sizeof frame, &id))
        frames->sink->methods->frame(frames->sink, &frame);
    return frames->frames_before + id;
}

static vp_id define_marker(vp_frames *frames, const char *kind, const char *name) {
    return define_frame(frames, (vp_function){.kind = kind, .name = name, .file = ""},
                        (vp_frame){0});
}

static vp_id name_mark(vp_frames *frames, vp_mark mark) {
    static const char *const NAMES[] = {[VP_MARK_TRUNCATED] = "[truncated]",
                                        [VP_MARK_UNKNOWN] = "[unknown frames]",
                                        [VP_MARK_GENERATED] = VP_GENERATED_CODE,
                                        [VP_MARK_NONE] = "[native code]"};
    return define_marker(frames, mark == VP_MARK_GENERATED ? VP_KIND_JIT : VP_KIND_MARKER,
                         NAMES[mark]);
}

static vp_named_frame name_code(vp_frames *frames, vp_raw_frame raw) {
    static const uint32_t FLAGS[] = {[VP_RAW_JIT] = VP_FRAME_JIT,
                                     [VP_RAW_JIT_INLINED] = VP_FRAME_JIT | VP_FRAME_INLINED};
    vmprof_code_info info;
    vp_frame frame = {.flags = FLAGS[vp_raw_kind_of(raw)]};
    if (!vp_codes_find(&frames->process->codes, frames->process->target, vp_raw_owner(raw),
                       (uint32_t)raw, &info, &frame.line))
        return (vp_named_frame){name_mark(frames, VP_MARK_UNKNOWN), VP_ROLE_SHOWN};
    if (!strcmp(info.kind, VP_KIND_MARKER))
        return (vp_named_frame){define_marker(frames, VP_KIND_MARKER, info.name), VP_ROLE_ACTIVITY};
    /* CPython calls its trampolines and the output of its JIT so. */
    if (!strcmp(info.kind, VP_KIND_JIT) && vp_starts_with(info.name, "py::"))
        return (vp_named_frame){name_mark(frames, VP_MARK_GENERATED), VP_ROLE_GENERATED};
    /* Where a walk has described generated code by itself, a position is an offset in that. */
    if (frame.flags && vp_raw_owner(raw) >= VP_FIRST_DESCRIBED_CODE &&
        !strcmp(info.kind, VP_KIND_JIT))
        frame.line =
            vp_line_at(info.line_table, info.line_table_size / sizeof(vp_line_row), (uint32_t)raw);
    else if (frame.flags)
        frame.line = (uint32_t)raw;
    vp_function function = {info.kind, info.name, info.file, info.line};
    bool imports = vp_starts_with(info.file, "<frozen importlib._bootstrap");
    return (vp_named_frame){define_frame(frames, function, frame),
                            imports && !frames->keep_plumbing ? VP_ROLE_IMPORTER : VP_ROLE_SHOWN};
}

static vp_id define_module(vp_frames *frames, uint64_t key, const vp_module *module) {
    vp_id id = (vp_id)vp_map_get(&frames->modules, key);
    if (!id) {
        frames->sink->methods->module(frames->sink, module);
        id = ++frames->module_count;
        vp_map_put(&frames->modules, key, id);
    }
    return id;
}

/* A frame has 32 bits for an address. The others, and the process, are told by its module. */
static vp_id define_address(vp_frames *frames, uint64_t address, vp_function function,
                            vp_frame frame) {
    const vp_tracked_process *process = frames->process;
    uint64_t key = vp_hash(vp_hash(process->output.start_ns) +
                           vp_pair(process->pid, (uint32_t)(address >> 32))) |
                   1ULL << 63;
    char build_id[17];
    snprintf(build_id, sizeof build_id, "%" PRIx64, key);
    function.module = define_module(frames, key, &(vp_module){VP_GENERATED_CODE, build_id});
    frame.address = (uint32_t)address;
    return define_frame(frames, function, frame);
}

void vp_frames_name_address(vp_frames *frames, uint64_t address, const vp_perf_symbol *symbol) {
    if (!vp_starts_with(symbol->name, "py::"))
        define_address(frames, address,
                       (vp_function){VP_KIND_JIT, symbol->name, symbol->file, symbol->first_line},
                       (vp_frame){.line = symbol->line, .flags = VP_FRAME_JIT});
}

static bool is_startup(const char *module, const char *symbol) {
    return vp_starts_with(module, "libc.") || vp_starts_with(module, "libc-") ||
           vp_starts_with(module, "libpthread") || vp_starts_with(module, "ld-") ||
           vp_starts_with(module, "libthr.") || !strcmp(module, "dyld") ||
           !strcmp(module, "libsystem_pthread.dylib") || !strcmp(module, "ntdll.dll") ||
           !strcmp(module, "kernel32.dll") || !strcmp(module, "ucrtbase.dll") ||
           (vp_starts_with(module, "python") && vp_ends_with(module, ".exe")) ||
           (symbol && !strcmp(symbol, "_start"));
}

/* A greenlet runs on its thread's stack, above whatever was there when it began. */
static bool begins_greenlet(const char *module, const char *symbol) {
    return vp_starts_with(module, "_greenlet.") &&
           (!symbol || strstr(symbol, "g_initialstub") || strstr(symbol, "inner_bootstrap"));
}

static vp_named_frame name_function(vp_frames *frames, const vp_native_module *module,
                                    uint32_t address, vp_symbol symbol) {
    vp_walker *vm = module->vm;
    const char *file_name = vp_base_name(module->path);
    vp_frame_role role = is_startup(file_name, symbol.name) ? VP_ROLE_STARTUP : VP_ROLE_SHOWN;
    role = begins_greenlet(file_name, symbol.name) ? VP_ROLE_NEW_STACK : role;
    char name[VP_MAX_NAME];
    if (vm) {
        /* A scan of tasks may be under way, whose walk serves as well as a new one. */
        vp_collector *collector = frames->process->collector;
        if (collector->walked != frames->process)
            vp_process_begin_walk(frames->process, NULL, (vmprof_walk){0});
        /* The body of a built-in function and the wrapper that calls it have one name. */
        bool is_body = symbol.name && vp_ends_with(symbol.name, "_impl");
        symbol.name = vm->methods->native_name(vm, &collector->walk.given,
                                               module->vm_bias + symbol.start, symbol.name);
        if (!symbol.name) {
            snprintf(name, sizeof name, "[%s runtime]", vm->name);
            return (vp_named_frame){define_marker(frames, VP_KIND_MARKER, name), VP_ROLE_PLUMBING};
        }
        if (symbol.name[0] == '[')
            return (vp_named_frame){define_marker(frames, VP_KIND_MARKER, symbol.name),
                                    VP_ROLE_ACTIVITY};
        role = is_body ? VP_ROLE_ACTIVITY : VP_ROLE_BUILT_IN;
    }
    if (symbol.name)
        snprintf(name, sizeof name, "%s", symbol.name);
    else
        snprintf(name, sizeof name, "%s+0x%x", file_name, (unsigned)symbol.start);
    vp_function function = {
        VP_KIND_NATIVE, name, "", 0,
        define_module(frames, module->file, &(vp_module){module->path, module->build_id})};
    vp_frame frame = {.address = symbol.has_lines ? address : 0};
    return (vp_named_frame){define_frame(frames, function, frame), role};
}

static vp_named_frame unpack(uint64_t known) {
    return (vp_named_frame){(vp_id)known, (vp_frame_role)(known >> 32)};
}

static vp_named_frame name_native(vp_frames *frames, vp_native_module *module, vp_place place) {
    vp_target *target = frames->process->target;
    if ((vp_starts_with(vp_base_name(module->path), "libvmprof") ||
         strstr(module->path, "vmprof/_capture.")) &&
        !frames->keep_plumbing)
        return (vp_named_frame){0, VP_ROLE_OURS};
    vp_symbol symbol = target->methods->symbol(target, place);
    if (frames->keep_plumbing)
        module->vm = NULL;
    symbol.has_lines &= !module->vm;
    if (symbol.has_lines)
        return name_function(frames, module, place.address, symbol);
    /* Without lines, all the addresses of a function are one frame. */
    uint64_t key = vp_pair(2 * module->file + !module->vm, symbol.start);
    uint64_t known = vp_map_get(&frames->by_native_function, key);
    if (known)
        return unpack(known);
    vp_named_frame named = name_function(frames, module, place.address, symbol);
    vp_map_put(&frames->by_native_function, key, vp_pair(named.role, named.id));
    return named;
}

static vp_named_frame name_anew(vp_frames *frames, vp_raw_frame raw) {
    vp_target *target = frames->process->target;
    vp_place place = {vp_raw_owner(raw), (uint32_t)raw};
    vp_native_module module;
    if (vp_raw_kind_of(raw) != VP_RAW_NATIVE)
        return name_code(frames, raw);
    if (vp_raw_address_of(raw))
        return (vp_named_frame){define_address(frames, vp_raw_address_of(raw),
                                               (vp_function){VP_KIND_JIT, VP_GENERATED_CODE, ""},
                                               (vp_frame){0}),
                                VP_ROLE_GENERATED};
    if (raw == vp_raw(VP_RAW_NATIVE, 0, VP_MARK_GENERATED))
        return (vp_named_frame){name_mark(frames, VP_MARK_GENERATED), VP_ROLE_GENERATED};
    if (place.module && target->methods->module(target, place.module, &module))
        return name_native(frames, &module, place);
    return (vp_named_frame){
        name_mark(frames, place.module ? VP_MARK_UNKNOWN : (vp_mark)place.address), VP_ROLE_SHOWN};
}

vp_named_frame vp_frames_name(vp_frames *frames, vp_raw_frame raw) {
    /* Each process numbers its code objects and modules in its own way. */
    uint64_t key = vp_hash(raw) + frames->process->serial;
    uint64_t known = vp_map_get(&frames->by_raw, key);
    if (known)
        return unpack(known);
    if (vp_intern_count(&frames->frames) >= VP_TABLE_LIMIT / 3)
        vp_frames_forget(frames);
    if (frames->by_raw.count >= VP_TABLE_LIMIT)
        vp_map_free(&frames->by_raw);
    vp_named_frame named = name_anew(frames, raw);
    vp_map_put(&frames->by_raw, key, vp_pair(named.role, named.id));
    return named;
}
