/* The walker for every CPython. It includes none of CPython's headers: a layout says where things
 * are. Addresses in the interpreter are numbers, since they may be another process's. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "walk/cpython/labels.h"
#include "walk/cpython/layout.h"
#include "walk/cpython/methods.h"
#include "walk/image.h"
#include "walk/walk.h"

/* The interpreter's variables, and the symbols that they are exported as. */
#define VP_PY_VARIABLES(X)                                                                         \
    X(runtime, "_PyRuntime")                                                                       \
    X(hash_secret, "_Py_HashSecret")                                                               \
    X(none, "_Py_NoneStruct")                                                                      \
    X(type_type, "PyType_Type")                                                                    \
    X(code_type, "PyCode_Type")                                                                    \
    X(frame_type, "PyFrame_Type")                                                                  \
    X(bytes_type, "PyBytes_Type")                                                                  \
    X(text_type, "PyUnicode_Type")                                                                 \
    X(tuple_type, "PyTuple_Type")                                                                  \
    X(list_type, "PyList_Type")                                                                    \
    X(dict_type, "PyDict_Type")                                                                    \
    X(context_type, "PyContext_Type")                                                              \
    X(function_type, "PyFunction_Type")                                                            \
    X(method_type, "PyMethod_Type")                                                                \
    X(builtin_type, "PyCFunction_Type")                                                            \
    X(descriptor_type, "PyMethodDescr_Type")                                                       \
    X(generator_type, "PyGen_Type")                                                                \
    X(coroutine_type, "PyCoro_Type")                                                               \
    X(async_generator_type, "PyAsyncGen_Type")

#define VP_PY_DECLARE(member, symbol) uintptr_t member;
typedef struct {
    VP_PY_VARIABLES(VP_PY_DECLARE)
} vp_py_variables;

/* What is learnt of asyncio once it has been imported. No header describes its structures. */
typedef struct {
    uintptr_t future_type, task_type;
    uintptr_t current_tasks, all_tasks; /* until 3.13: a dict by loop, and a set */
    uintptr_t callback_code;            /* of Handle._run, which is under every callback */
    int32_t task_fields, task_node;     /* offsets in a task */
    int32_t loop, task, tasks;          /* offsets in a thread's state */
} vp_py_asyncio;

/* These size caches and hints. Past them, a walk is slower or knows less, but is never wrong. */
enum {
    VP_PY_MAX_LOOPS = 64,
    VP_PY_THREAD_HINTS = 1 << 13,
    VP_PY_HELD_LOCKS = 1 << 11,
    VP_PY_CALL_SITES = 16,
    VP_PY_IMPORT_CODES = 32,
    VP_PY_COLLECTING_FRAMES = 256,
};

/* What own_state() gives if the state has to be searched for. */
#define VP_PY_OUT_OF_REACH UINTPTR_MAX

typedef struct vp_py_task_scan vp_py_task_scan;

typedef struct {
    vp_walker base;
    vp_py_build build;
    vp_py_layout layout;
    vp_py_variables variables;
    vp_loaded_image image;
    char description[32];
    char mismatch[320]; /* the sentence for a failed check, which a handler could not format */

    /* The recorder sets these for the interpreter of its own process. */
    uintptr_t (*own_state)(vmprof_walk *walk); /* that of the walk's thread, or 0; may be NULL */
    bool is_resident;                          /* its module can never be unloaded */
    atomic_uintptr_t ending_thread; /* once that may free other threads' states under them */

    atomic_bool is_checked;
    atomic_uint failed_checks;
    uint64_t hash_key[2]; /* of strings; known once it is checked */

    atomic_int asyncio_phase;
    atomic_uintptr_t modules_without_asyncio; /* how many there were when it was last missing */
    vp_py_asyncio asyncio;
    atomic_uintptr_t loop_threads[VP_PY_MAX_LOOPS]; /* those seen running a loop, and zeros */

    /* Hashes of frames that were proved to have set off the garbage collector. The GIL guards them.
     */
    uint64_t collecting_frames[VP_PY_COLLECTING_FRAMES];

    /* The code that begins an import, by a hash of its address. Each interpreter has its own. */
    atomic_uintptr_t import_codes[VP_PY_IMPORT_CODES];

    /* Before 3.10: the function that runs each frame, and native frames that have called it. */
    uintptr_t evaluator, evaluator_size;
    _Atomic vp_raw_frame call_sites[VP_PY_CALL_SITES];

    /* The rest of these are the collector's. */
    vp_py_task_scan *task_scan;
    vp_py_methods methods;
    bool methods_found;
    uint64_t next_lock_search_ns;
    char full_name[VMPROF_MAX_TEXT];
    struct {
        uintptr_t lock, holder;
    } held_locks[VP_PY_HELD_LOCKS];

    /* Where a thread's state was last seen, by a hash of either of its ids. */
    atomic_uintptr_t thread_hints[VP_PY_THREAD_HINTS];
} vp_cpython;

bool vp_cpython_is_in(const vp_loaded_image *image, vp_memory_reader *memory);
/* As vp_walker_for(), for a module that holds one. */
vp_walker *vp_cpython_open(const vp_loaded_image *image, vp_walk *walk, vp_error *problem);
/* False if its module has been unloaded from this process. Safe in a signal handler. */
bool vp_cpython_is_loaded(const vp_cpython *python);

/* ---- The rest is for this folder ---- */

/* One walk's reading of the interpreter. */
typedef struct {
    vp_walk *walk;
    vp_cpython *python;
    const vp_py_layout *at;
    const vp_py_variables *the;
    unsigned minor;
    /* The thread is held in this process, so what is proved to be live needs no safe read. */
    bool in_place;
    /* The latest file of a code object, and a hash of its name. Frames tend to share one. */
    uintptr_t file;
    uint64_t file_hash;
} vp_py;

static inline vp_py vp_py_begin(vp_walker *walker, vmprof_walk *walk) {
    vp_cpython *python = (vp_cpython *)walker;
    return (vp_py){(vp_walk *)walk, python, &python->layout, &python->variables,
                   python->build.minor};
}

static inline bool vp_py_read(const vp_py *py, uintptr_t address, void *into, size_t size) {
    return vp_memory_read(&py->walk->memory, address, into, size);
}

/* As vp_py_read(), but in place if the memory `is_live`. */
static inline bool vp_py_fetch(const vp_py *py, bool is_live, uintptr_t address, void *into,
                               size_t size) {
    if (!is_live)
        return vp_py_read(py, address, into, size);
    memcpy(into, (const void *)address, size);
    return true;
}

/* A member of an object. Both give 0 if the object is 0 or unreadable. */
uintptr_t vp_py_word(const vp_py *py, uintptr_t object, int32_t offset);
int32_t vp_py_int(const vp_py *py, uintptr_t object, int32_t offset);

/* A member of the walk's own thread state, of its interpreter, or of what those prove to be live.
 * A narrower member is the low part of the result, and no structure ends with one that we read. */
static inline uintptr_t vp_py_live_word(const vp_py *py, uintptr_t object, int32_t offset) {
    if (!py->in_place)
        return vp_py_word(py, object, offset);
    uintptr_t word;
    memcpy(&word, (const void *)(object + (uintptr_t)offset), sizeof word);
    return word;
}

static inline uintptr_t vp_py_runtime_word(const vp_py *py, int32_t offset) {
    return py->in_place || (py->python->is_resident && !py->walk->setup.source)
               ? *(const uintptr_t *)(py->the->runtime + (uintptr_t)offset)
               : vp_py_word(py, py->the->runtime, offset);
}

/* Whether the thread may be at any instruction, with its frames half built. */
static inline bool vp_py_is_interrupted(const vp_py *py) {
    return py->walk->given.on_thread || !py->walk->given.asleep;
}

static inline uint64_t vp_py_mix(uint64_t hash, uint64_t word) {
    return vp_hash(hash ^ word);
}

uint64_t vp_py_mix_bytes(uint64_t hash, const char *bytes, size_t size);

/* ---- Threads. These and the next two parts are safe in a signal handler. ---- */

typedef struct {
    uintptr_t address; /* of its state; 0 if it has none */
    uintptr_t interpreter, id;
    uintptr_t top; /* its innermost frame; 0 if it is in no Python code */
} vp_py_thread;

/* The first part of the check, which holds even before the interpreter is initialised. */
bool vp_py_types_fit(const vp_py *py);
/* The rest. False until the layout has been seen to fit the live interpreter. */
bool vp_py_check(vp_py *py);
bool vp_py_read_thread(const vp_py *py, uintptr_t address, vp_py_thread *thread);
/* Steps through an interpreter's threads while others come and go. Start with a zeroed list. */
typedef struct {
    vp_py_thread thread;
    vp_cycle_guard guard;
    bool is_broken; /* it ended before its last thread */
} vp_py_thread_list;
bool vp_py_next_thread(const vp_py *py, uintptr_t interpreter, vp_py_thread_list *list);
/* Finds the walk's thread, which may have no state. False if that cannot be told. */
bool vp_py_find_thread(const vp_py *py, vp_py_thread *thread);
/* The same by a search, which finds only a thread that is in Python code. */
bool vp_py_search_thread(const vp_py *py, vp_py_thread *thread);
/* Whether the walk's thread is taking the interpreter apart, after the exit functions have run. */
bool vp_py_is_shutting_down(const vp_py *py);
void vp_py_forget_threads(vp_cpython *python);
/* The address of its GIL. */
uintptr_t vp_py_gil(const vp_py *py, const vp_py_thread *thread);

/* ---- Frames and code ---- */

typedef struct {
    uintptr_t address, previous, code;
    uintptr_t instruction; /* an address from 3.11, and before that a signed index */
    int32_t bytecode_copy;
    int8_t owner;
    bool is_marked; /* in 3.11, as the entry of a C call */
} vp_py_frame;

/* From 3.14, the low bits of a reference say how it is counted. */
#define VP_PY_UNTAGGED(reference) ((reference) & ~(uintptr_t)3)

/* Takes a frame's members from `header`, which is the frame itself or a copy. */
static inline vp_py_frame vp_py_decode_frame(const vp_py_layout *at, uintptr_t address,
                                             const char *header) {
    vp_py_frame frame = {address};
    memcpy(&frame.previous, header + at->frame.previous, sizeof frame.previous);
    memcpy(&frame.code, header + at->frame.code, sizeof frame.code);
    memcpy(&frame.instruction, header + at->frame.instruction, sizeof frame.instruction);
    if (at->frame.bytecode_copy)
        memcpy(&frame.bytecode_copy, header + at->frame.bytecode_copy, sizeof frame.bytecode_copy);
    frame.code = VP_PY_UNTAGGED(frame.code);
    frame.owner = (int8_t)header[at->frame.owner];
    frame.is_marked = at->frame.is_entry && header[at->frame.is_entry];
    return frame;
}

/* Reads in place if the frame `is_live`. */
static VP_ALWAYS_INLINE bool vp_py_read_frame(const vp_py *py, uintptr_t address, bool is_live,
                                              vp_py_frame *frame) {
    char copy[VP_PY_MAX_FRAME_HEADER];
    if (!is_live &&
        !vp_py_read(py, address, copy, VP_MIN((size_t)py->at->frame.locals, sizeof copy)))
        return false;
    *frame = vp_py_decode_frame(py->at, address, is_live ? (const char *)address : copy);
    return true;
}

/* The number of a frame's code, which is described at first sight. 0 if it is no code object. */
vmprof_code vp_py_find_code(vp_py *py, uintptr_t code);

/* The same, and quicker. In this process, an address is in the cache only while its object lives.
 */
static inline vmprof_code vp_py_code(vp_py *py, uintptr_t code) {
    vmprof_code known = py->in_place && code ? vp_code_cache_find(py->walk->setup.codes, code) : 0;
    return known ? known : vp_py_find_code(py, code);
}

/* The number of a frame that is no code, such as "[task main]". `hash` stands for its name. */
vmprof_code vp_py_marker(const vp_py *py, const char *name, uint64_t hash);
/* The bytecode that a frame runs, if that is a thread's own copy. */
uintptr_t vp_py_copy_of_bytecode(const vp_py *py, const vp_py_thread *thread, vp_py_frame frame);

/* In instructions from the start of the bytecode, and -1 before the first. False if the frame is
 * not inside its code. `thread` is the one that runs it, if the walk is `in_place`. */
static inline bool vp_py_position(const vp_py *py, const vp_py_thread *thread,
                                  const vp_py_frame *frame, intptr_t *position) {
    enum { INSTRUCTION_SIZE = 2 };
    if (py->minor < 11) {
        int32_t index = (int32_t)frame->instruction;
        *position = py->minor == 10 || index < 0 ? index : index / INSTRUCTION_SIZE;
        return index >= -1;
    }
    uintptr_t bytecode = frame->bytecode_copy ? vp_py_copy_of_bytecode(py, thread, *frame)
                                              : frame->code + (uintptr_t)py->at->code.bytecode;
    *position = (intptr_t)(frame->instruction - bytecode) / INSTRUCTION_SIZE;
    return *position >= -1 &&
           *position <= (intptr_t)vp_py_live_word(py, frame->code, py->at->object.size);
}

/* What an event loop on the thread is doing; all zeros without one. */
typedef struct {
    uintptr_t task_frame; /* the outermost of the running task */
    vmprof_code task_marker;
    uintptr_t callback_code;
    bool is_under_way; /* the loop is not idle */
} vp_py_step;

static inline atomic_uintptr_t *vp_py_import_slot(const vp_py *py, uintptr_t code) {
    return &py->python->import_codes[vp_hash(code) % VP_PY_IMPORT_CODES];
}
/* Called for each code object at first sight. */
void vp_py_look_for_import(const vp_py *py, uintptr_t code);
void vp_py_mark_import(const vp_py *py, const vp_py_frame *frame, uintptr_t anchor);

/* Called after each frame is reported. */
static inline void vp_py_pass_frame(const vp_py *py, vp_py_step *step, const vp_py_frame *frame,
                                    uintptr_t anchor) {
    if (frame->code ==
        atomic_load_explicit(vp_py_import_slot(py, frame->code), memory_order_relaxed))
        vp_py_mark_import(py, frame, anchor);
    if (frame->address == step->task_frame)
        vmprof_walk_frame(&py->walk->given, step->task_marker, 0, anchor);
    step->is_under_way |= frame->code == step->callback_code;
}

/* Each reports the frames of a thread that has some, and is false if they are half built. The first
 * is for 3.11 and later. */
bool vp_py_walk_frame_stack(vp_py *py, const vp_py_thread *thread, vp_py_step *step);
bool vp_py_walk_frame_objects(vp_py *py, const vp_py_thread *thread, vp_py_step *step);

/* ---- What else a sample says ---- */

bool vp_py_walk(vp_walker *self, vmprof_walk *walk);
bool vp_py_is_collecting(const vp_py *py, const vp_py_thread *thread);
/* The labels that vmprof.labels has put in a contextvars.Context. */
vp_py_labels vp_py_labels_in(const vp_py *py, uintptr_t context);
/* Only for a thread that sleeps on a lock. */
void vp_py_find_lock_holder(const vp_py *py, const vp_py_thread *thread);

/* ---- For the collector: see vp_walker_methods ---- */

uint32_t vp_py_line(vp_walker *self, const vmprof_code_info *code, uint32_t position);
const char *vp_py_full_name(vp_walker *self, const vmprof_code_info *code);
const char *vp_py_native_name(vp_walker *self, vmprof_walk *walk, uintptr_t function,
                              const char *symbol);
bool vp_py_find_definition(vp_walker *self, vmprof_walk *walk, const char *module, const char *name,
                           char file[VMPROF_MAX_TEXT], uint32_t *line);
bool vp_py_scan_tasks(vp_walker *self, vmprof_walk *walk, bool anew);
void vp_py_forget_tasks(vp_cpython *python);
