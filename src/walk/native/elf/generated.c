/* Runs in the signal handler. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "walk/native/cpu.h"
#include "walk/native/elf/eh_frame.h"
#include "walk/native/elf/gdb_jit.h"
#include "walk/native/elf/hotspot.h"
#include "walk/native/elf/jit_tables.h"
#include "walk/native/registers.h"
#include "walk/walk.h"

static bool keeps_frame_pointers(vp_walk *walk) {
    const vp_jit_hints *hints = walk->setup.jit_hints;
    uintptr_t flag = hints ? hints->hotspot.frame_pointer_flag : 0;
    uint8_t is_set;
    return (hints && hints->keeps_frame_pointers) ||
           (flag && vp_memory_read(&walk->memory, flag, &is_set, sizeof is_set) && is_set);
}

/* An interpreter may push an address and jump, so no call need precede a return address here. */
vp_step vp_walk_frame_pointer(vp_walk *walk, vp_cursor *cursor) {
    vp_memory_reader *memory = &walk->memory;
    uintptr_t fp, record[2]; /* the caller's frame pointer, and the return address */
    if (!keeps_frame_pointers(walk))
        return VP_STEP_LOST;
    if (cursor->exact && vp_cpu_standard_frame(memory, cursor->pc) != VMPROF_JIT_FRAME_POINTER)
        return vp_unwind_step_generated(cursor, memory, VMPROF_JIT_FRAME_POINTER);
    uint8_t code;
    if (!vp_register_get(cursor, memory, VP_FP, &fp) || fp < cursor->sp || fp % sizeof fp ||
        !vp_memory_read(memory, fp, record, sizeof record) ||
        !vp_memory_read(memory, vp_cpu_strip_signature(record[1]), &code, sizeof code))
        return VP_STEP_LOST;
    cursor->known = 0;
    vp_register_set(cursor, VP_FP, record[0]);
    return vp_enter_caller(cursor, record[1], fp + sizeof record);
}

static const void *key_for(uint64_t hash) {
    enum { NO_ADDRESS = 5, KEY_BITS = 3 }; /* low bits that no VM's object or key has */
    return (const void *)(uintptr_t)(hash << KEY_BITS | NO_ADDRESS);
}

static vmprof_code describe(vp_walk *walk, const void *key, const vmprof_code_info *info) {
    static const vp_walker_methods none;
    static vp_walker jit = {&none, "jit"};
    vp_walker *interrupted = walk->walker;
    walk->walker = &jit;
    vmprof_code code = vmprof_walk_describe_code(&walk->given, key, info);
    walk->walker = interrupted;
    return code;
}

static vmprof_code gdb_code(vp_walk *walk, const vp_gdb_function *function) {
    const vp_function_lines *lines = &walk->gdb.lines;
    uint64_t hash = function->fingerprint + vp_hash_bytes(walk->gdb.name, strlen(walk->gdb.name));
    vmprof_code code = vmprof_walk_find_code(&walk->given, key_for(hash));
    if (code)
        return code;
    vp_gdb_read_lines(&walk->gdb, &walk->memory, function);
    return describe(walk, key_for(hash),
                    &(vmprof_code_info){.name = walk->gdb.name,
                                        .file = lines->file,
                                        .line = lines->count ? lines->rows[0].line : 0,
                                        .line_table = lines->rows,
                                        .line_table_size = lines->count * sizeof *lines->rows});
}

static vmprof_code hotspot_code(vp_walk *walk, const vp_cursor *cursor) {
    const vp_hotspot_layout *layout = &walk->setup.jit_hints->hotspot;
    vp_memory_reader *memory = &walk->memory;
    char *name = walk->gdb.name;
    vp_hotspot_blob blob;
    uintptr_t fp;
    if (!layout->heaps || !vp_hotspot_find(layout, memory, vp_cursor_address(cursor), &blob))
        return 0;
    /* A frame is sure to be complete only once it has made a call. */
    if (blob.is_interpreter && !cursor->exact && vp_register_get(cursor, memory, VP_FP, &fp))
        blob.method = vp_hotspot_interpreted_method(memory, fp);
    /* Another method may take the address of one whose class is unloaded, but not its compilation.
     */
    const void *key = key_for(vp_hash(vp_hash(blob.method) + blob.compilation));
    vmprof_code code = blob.compilation ? vmprof_walk_find_code(&walk->given, key) : 0;
    if (code || !vp_hotspot_name(layout, memory, &blob, name, sizeof walk->gdb.name))
        return code;
    if (!blob.compilation) {
        key = key_for(vp_hash_bytes(name, strlen(name)));
        code = vmprof_walk_find_code(&walk->given, key);
    }
    return code ? code : describe(walk, key, &(vmprof_code_info){.name = name});
}

/* A perf map has no times. Its size now tells the collector which of its lines came too late. */
static VP_NOINLINE void size_perf_map(vp_walk *walk) {
    static const char START[] = "/tmp/perf-";
    char text[32] = "", *path = text + sizeof text - sizeof ".map";
    struct stat status;
    walk->has_sized_perf_map = true;
    if (!walk->setup.source) {
        memcpy(path, ".map", sizeof ".map");
        for (uint32_t pid = (uint32_t)getpid(); pid; pid /= 10)
            *--path = (char)('0' + pid % 10);
        path = memcpy(path - (sizeof START - 1), START, sizeof START - 1);
    }
    if (!syscall(SYS_newfstatat, walk->setup.perf_map - 1, path, &status, AT_EMPTY_PATH) &&
        status.st_size <= UINT32_MAX)
        walk->perf_map_size = (uint32_t)status.st_size;
}

/* For code that GDB's interface gave no table for. */
static vp_step step_by_other_means(vp_walk *walk, vp_cursor *cursor) {
    const vp_jit_hints *hints = walk->setup.jit_hints;
    vp_jit_table *table = &walk->jit_table;
    uintptr_t address = vp_cursor_address(cursor), copy = (uintptr_t)table->eh_frame, bias = 0;
    vp_reader reader = {.low = copy};
    if (hints && hints->has_tables &&
        vp_jit_tables_find(walk->setup.jit_tables, &walk->memory, address, table)) {
        reader.high = copy + table->size;
        bias = copy - (table->start + ((table->end - table->start + 7) & ~7ULL));
        reader.at = vp_fde_search(&reader, (vp_span){copy, reader.high}, address + bias);
    }
    if (!reader.at && keeps_frame_pointers(walk))
        return vp_walk_frame_pointer(walk, cursor);
    return vp_unwind_step_outside_modules(cursor, &walk->memory, reader, bias);
}

vp_step vp_walk_generated(vp_walk *walk, vp_cursor *cursor, vp_raw_frame *frame) {
    const vp_jit_hints *hints = walk->setup.codes ? walk->setup.jit_hints : NULL;
    uintptr_t address = vp_cursor_address(cursor);
    if (!keeps_frame_pointers(walk) && !vp_cursor_is_code(cursor, &walk->memory))
        return VP_STEP_NO_MODULE;
    const vp_gdb_function *function = hints && hints->descriptors[0]
                                          ? vp_gdb_find(&walk->gdb, &walk->memory, hints, address)
                                          : NULL;
    vmprof_code code = function ? gdb_code(walk, function) : hints ? hotspot_code(walk, cursor) : 0;
    *frame = code ? vp_raw(VP_RAW_JIT, code, function ? (uint32_t)(address - function->start) : 0)
                  : vp_raw_address(address);
    if (!code && !walk->has_sized_perf_map)
        size_perf_map(walk);
    if (!function || !function->fde)
        return step_by_other_means(walk, cursor);
    return vp_unwind_step_outside_modules(cursor, &walk->memory,
                                          (vp_reader){&walk->memory, .at = function->fde}, 0);
}
