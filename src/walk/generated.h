/* Generated code that no VM has registered with us. All safe in a signal handler. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"
#include "base/map.h"
#include "vmprof.h"
#include "walk/frame.h"
#include "walk/native/unwind.h"

#define VP_JIT_DESCRIPTOR "__jit_debug_descriptor"
enum { VP_MAX_JIT_DESCRIPTORS = 4 };

typedef enum {
    VP_HOTSPOT_ARRAY_LENGTH,
    VP_HOTSPOT_ARRAY_ITEMS,
    VP_HOTSPOT_HEAP_MEMORY,
    VP_HOTSPOT_HEAP_MAP,
    VP_HOTSPOT_HEAP_SHIFT,
    VP_HOTSPOT_SPACE_LOW,
    VP_HOTSPOT_SPACE_HIGH,
    VP_HOTSPOT_BLOCK_USED,
    VP_HOTSPOT_BLOCK_SIZE,
    VP_HOTSPOT_BLOB_LABEL,
    VP_HOTSPOT_BLOB_METHOD,
    VP_HOTSPOT_BLOB_COMPILATION,
    VP_HOTSPOT_METHOD_CONSTANT,
    VP_HOTSPOT_METHOD_POOL,
    VP_HOTSPOT_METHOD_NAME,
    VP_HOTSPOT_POOL_CLASS,
    VP_HOTSPOT_POOL_SIZE,
    VP_HOTSPOT_CLASS_NAME,
    VP_HOTSPOT_SYMBOL_LENGTH,
    VP_HOTSPOT_SYMBOL_BODY,
    VP_HOTSPOT_FIELDS
} vp_hotspot_field;

/* Where a HotSpot JVM keeps its code. */
typedef struct {
    _Atomic uintptr_t heaps; /* the address of CodeCache::_heaps, which is set last */
    uint32_t offsets[VP_HOTSPOT_FIELDS];
    _Atomic uintptr_t frame_pointer_flag; /* the address of PreserveFramePointer's value */
} vp_hotspot_layout;

/* What the collector has found out about the JITs of a process. */
typedef struct {
    /* Each library that has GDB's JIT interface has a descriptor of its own. */
    _Atomic uintptr_t descriptors[VP_MAX_JIT_DESCRIPTORS];
    atomic_bool keeps_frame_pointers, has_tables;
    vp_hotspot_layout hotspot;
} vp_jit_hints;

/* The unwind table of one function of a jitdump file. */
typedef struct {
    uint64_t start, end, code_hash, size;
    uint8_t eh_frame[992]; /* it is written as if it followed the code, at a multiple of 8 bytes */
} vp_jit_table;

enum { VP_JIT_TABLES = 256, VP_JIT_HASHED_CODE = 256 };

/* It covers the start of the code, which tells whether that is still there. */
static inline uint64_t vp_jit_code_hash(const void *code, size_t size) {
    return vp_hash_bytes(code, VP_MIN(size, (size_t)VP_JIT_HASHED_CODE));
}

/* It starts zeroed. Only the collector writes. */
typedef struct {
    struct {
        _Atomic uint64_t start, end, checksum;
    } index[VP_JIT_TABLES];
    uint64_t count; /* of all that were ever put */
    vp_jit_table slots[VP_JIT_TABLES];
} vp_jit_tables;

/* The code from this address up to the next row's is of this line, or of none if that is 0. */
typedef struct {
    uint64_t address;
    uint32_t line;
} vp_line_row;

static inline uint32_t vp_line_at(const vp_line_row *rows, size_t count, uint64_t address) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rows[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rows[low - 1].line : 0;
}

typedef struct {
    char file[VMPROF_MAX_TEXT];
    size_t count;
    vp_line_row rows[2048]; /* their addresses count from the function's start */
} vp_function_lines;

/* A function of an object file that a JIT has announced to GDB. All are addresses in its process,
 * and none is trusted before the fingerprint has been found there again. */
typedef struct {
    uintptr_t start, end;
    uintptr_t descriptor, entry; /* the list, and the object's place in it */
    uintptr_t section, symbol, name;
    uintptr_t fde; /* its entry in .eh_frame, or 0 */
    uint64_t fingerprint;
} vp_gdb_function;

enum { VP_GDB_SCRATCH_SIZE = 4096 };

/* Saves searching the lists again. It starts zeroed, and may serve several processes. */
typedef struct {
    vp_gdb_function functions[256];
    unsigned count; /* of all that were ever kept */
    struct {
        uint64_t key;
        unsigned uses_left;
    } misses[64];
    char name[512]; /* of the function that was last found */
    uint64_t scratch[VP_GDB_SCRATCH_SIZE / sizeof(uint64_t)];
    vp_function_lines lines;
    uint8_t line_sections[128 << 10];
} vp_gdb_cache;

typedef struct vp_walk vp_walk;

/* For a cursor in no module: gives its frame, and moves on to its caller. VP_STEP_NO_MODULE means
 * that it is at no code at all. */
vp_step vp_walk_generated(vp_walk *walk, vp_cursor *cursor, vp_raw_frame *frame);
/* For a cursor that a module's tables could not move. V8 has such code in its own executable. */
vp_step vp_walk_frame_pointer(vp_walk *walk, vp_cursor *cursor);
