/* Where one build of CPython keeps what the walker reads. Members are offsets in bytes unless they
 * say otherwise, and 0 where a version has no such thing. scripts/cpython_layout.c gives the name
 * that each has in CPython's headers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "platform/memory.h"

typedef struct {
    int32_t long_size; /* of a C long, and so of a thread's id */

    struct {
        int32_t initialized, finalizing, interpreters, main;
        int32_t gil, running_thread; /* until 3.11 */
        int32_t gc;                  /* in 3.8 */
    } runtime;
    struct {
        int32_t next, threads, modules, gc;
        int32_t gil, own_gil;                 /* from 3.12: a pointer, and what it leads to */
        int32_t world_stopped, world_stopper; /* without a GIL, until 3.14 */
    } interpreter;
    struct {
        int32_t size, locked, holder, switches;
    } gil;
    struct {
        int32_t collecting, generations, generation_size;
        int32_t frame; /* from 3.15: the one that set it off */
    } gc;

    struct {
        int32_t size, next, interpreter, id, native_id, dict, context, context_version;
        int32_t frame;       /* the innermost; in 3.11 and 3.12 the record has it */
        int32_t record;      /* from 3.10 to 3.12, each C call of the interpreter links one */
        int32_t root_record; /* ends their chain in 3.10 */
        int32_t base_frame;  /* ends the chain of frames from 3.15 */
        int32_t exception, root_exception; /* the ends of a chain through running generators */
        int32_t chunk, chunk_top;          /* from 3.11, frames lie on a stack of chunks */
        int32_t attachment;                /* without a GIL: whether it may touch objects */
        int32_t loop, task, tasks;         /* asyncio's: the first from 3.13, the rest from 3.14 */
    } thread;
    struct {
        int32_t previous, frame;
    } record;
    struct {
        int32_t previous;
    } exception;
    struct {
        int32_t previous, size, top, data;
    } chunk;

    struct {
        int32_t previous, code, instruction, locals, stack_top;
        int32_t owner, owned_by_thread, owned_by_object; /* from 3.11: a byte, and two values */
        int32_t is_entry;                                /* in 3.11 */
        int32_t bytecode_copy; /* without a GIL from 3.14, each thread runs a copy of its own */
        int32_t values, generator, state, block_count, blocks; /* until 3.10 */
    } frame;
    struct {
        int32_t name, full_name, file, first_line, line_table, stack_size;
        int32_t bytecode; /* the bytes themselves from 3.11, and before that a bytes object */
        int32_t bytecode_copies, first_traceable, local_count, frame_size, exception_table, version;
    } code;
    struct {
        int32_t name, state, exception;
        int32_t frame;                         /* the frame itself from 3.11, else a pointer */
        int32_t created, suspended, executing; /* values of the state */
    } generator;

    struct {
        int32_t size; /* of the header, which the length of a sequence follows */
        int32_t type;
    } object;
    struct {
        int32_t name, basic_size, deallocator, flags, getters, base, dict, dict_offset, shared_keys;
        int32_t managed_dict_flag, inline_values_flag;
    } type;
    struct {
        int32_t length, hash, state, ascii_data, compact_data;
        int32_t kind_bit, compact_bit, ascii_bit; /* masks of the state; the kind takes three */
    } text;
    struct {
        int32_t data;
    } bytes;
    struct {
        int32_t items;
    } tuple, list;
    struct {
        int32_t mask, table;
    } set;
    struct {
        int32_t used, keys, values, first_value;
    } dict;
    struct {
        int32_t size, kind, indices;
    } keys;
    struct {
        int32_t code, name, closure;
    } function;
    struct {
        int32_t function, self;
    } method;
    struct {
        int32_t definition, self;
    } builtin, descriptor;
    struct {
        int32_t variables, root, variable_hash;
    } context;

    /* What these types must say of their instances, if the layout is right. */
    struct {
        int32_t code, frame, function, dict, context;
    } basic_size;

    /* From 3.13, the runtime begins with a table of offsets. These are numbers of its words. */
    struct {
        int32_t runtime_size, finalizing, interpreters;
        int32_t interpreter_size, next_interpreter, threads, gc, modules, gil, own_gil;
        int32_t collecting, gc_frame;
        int32_t thread_size, next_thread, thread_interpreter, frame, base_frame, thread_id;
        int32_t native_id, chunk;
        int32_t previous, code, instruction, locals, owner, stack_top;
        int32_t file, name, full_name, line_table, first_line, bytecode;
        int32_t generator_frame, generator_state;
    } published;
} vp_py_layout;

/* The members of a frame that each walk reads lie before its locals, and within this many bytes. */
enum { VP_PY_MAX_FRAME_HEADER = 128 };

enum { VP_PY_OLDEST_MINOR = 8, VP_PY_NEWEST_MINOR = 15 };

typedef struct {
    unsigned minor, patch;
    bool free_threaded, debug;
    bool uses_glibc; /* which matters on ARM, where its mutex is larger than musl's */
} vp_py_build;

/* A patch release that is newer than our table gets the newest layout of its series. False if we
 * know of no such series. */
bool vp_py_layout_of(vp_py_build build, vp_py_layout *layout);
/* Corrects it by what the interpreter publishes. False if that is unreadable or absurd. */
bool vp_py_layout_correct(vp_py_layout *layout, vp_memory_reader *memory, uintptr_t runtime);
