/* Runs in the signal handler. */
/* Copies what names a code object, the first time that it is seen. */
#include "walk/cpython/objects.h"

typedef struct {
    char name[VMPROF_MAX_TEXT], file[VMPROF_MAX_TEXT];
    char line_table[VMPROF_SCRATCH_SIZE - 2 * (size_t)VMPROF_MAX_TEXT];
} description;

/* The keys of the code cache. An address is a multiple of 8, so the low bits tell the kinds apart.
 */
enum { CONTENT_KEY = 2, MARKER_KEY = 3, KEY_BITS = 2 };

static vmprof_code describe(const vp_py *py, uintptr_t code, uintptr_t key) {
    const vp_py_layout *at = py->at;
    description *scratch = vmprof_walk_scratch(&py->walk->given);
    uintptr_t table = vp_py_word(py, code, at->code.line_table);
    size_t table_size = vp_py_length(py, table);
    vmprof_code_info info = {.name = scratch->name,
                             .file = scratch->file,
                             .line = (uint32_t)vp_py_int(py, code, at->code.first_line),
                             .line_table = scratch->line_table,
                             .line_table_size = VP_MIN(table_size, sizeof scratch->line_table)};
    if (vp_py_type_of(py, table) != py->the->bytes_type ||
        !vp_py_text(py, vp_py_word(py, code, at->code.full_name), scratch->name,
                    sizeof scratch->name) ||
        !vp_py_text(py, vp_py_word(py, code, at->code.file), scratch->file, sizeof scratch->file) ||
        !vp_py_read(py, table + (uintptr_t)at->bytes.data, scratch->line_table,
                    info.line_table_size))
        return 0;
    if (*scratch->file == '<')
        vp_py_look_for_import(py, code);
    return vmprof_walk_describe_code(&py->walk->given, (const void *)key, &info);
}

uint64_t vp_py_mix_bytes(uint64_t hash, const char *bytes, size_t size) {
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes + done, VP_MIN(size - done, sizeof word));
        hash = vp_py_mix(hash, word);
    }
    return hash;
}

/* Leaves the text in `room`. */
static uint64_t mix_text(const vp_py *py, uint64_t hash, uintptr_t text, char *room) {
    if (!vp_py_text(py, text, room, VMPROF_MAX_TEXT))
        *room = 0;
    return vp_py_mix_bytes(hash, room, strlen(room));
}

/* Without a version, even the addresses of its name and file may be those of a dead code object's,
 * so their text has to be read. That costs a page or two. A third for the line table is spared for
 * code from a real file, whose name, first line and size are enough to tell it by. */
static uint64_t mix_contents(vp_py *py, uint64_t hash, uintptr_t code) {
    enum { IS_REAL_FILE = 1, TABLE_BYTES = 1024 };
    const vp_py_layout *at = py->at;
    char *room = vmprof_walk_scratch(&py->walk->given);
    uintptr_t file = vp_py_word(py, code, at->code.file);
    uintptr_t table = vp_py_word(py, code, at->code.line_table);
    if (file != py->file) {
        py->file = file;
        py->file_hash = mix_text(py, 0, file, room) << 1;
        py->file_hash |= *room == '/' ? IS_REAL_FILE : 0;
    }
    hash = vp_py_mix(vp_py_mix(hash, py->file_hash), table);
    hash = vp_py_mix(hash, py->minor >= 11 ? vp_py_length(py, code)
                                           : vp_py_word(py, code, at->code.bytecode));
    hash = mix_text(py, hash, vp_py_word(py, code, at->code.full_name), room);
    size_t size = py->file_hash & IS_REAL_FILE ? 0 : vp_py_length(py, table);
    size = VP_MIN(size, (size_t)TABLE_BYTES);
    return vp_py_read(py, table + (uintptr_t)at->bytes.data, room, size)
               ? vp_py_mix_bytes(hash, room, size)
               : hash;
}

/* From outside, nothing tells us when a code object dies and the next one gets its address. From
 * 3.12 each has a version of its own, until the interpreter runs out of them. */
static uintptr_t identity_of(vp_py *py, uintptr_t code) {
    const vp_py_layout *at = py->at;
    uint32_t version = at->code.version ? (uint32_t)vp_py_int(py, code, at->code.version) : 0;
    uint32_t line = (uint32_t)vp_py_int(py, code, at->code.first_line);
    uint64_t hash = vp_py_mix(vp_hash(code), vp_pair(version, line));
    hash = vp_py_mix(hash, vp_py_word(py, code, at->code.full_name));
    return (version ? hash : mix_contents(py, hash, code)) << KEY_BITS | CONTENT_KEY;
}

vmprof_code vp_py_find_code(vp_py *py, uintptr_t code) {
    if (!code || vp_py_type_of(py, code) != py->the->code_type)
        return 0;
    uintptr_t key = py->walk->setup.source ? identity_of(py, code) : code;
    vmprof_code known = vp_code_cache_find(py->walk->setup.codes, key);
    return known ? known : describe(py, code, key);
}

vmprof_code vp_py_marker(const vp_py *py, const char *name, uint64_t hash) {
    const void *key = (const void *)(uintptr_t)(hash << KEY_BITS | MARKER_KEY);
    vmprof_code known = vmprof_walk_find_code(&py->walk->given, key);
    return known ? known
                 : vmprof_walk_describe_code(&py->walk->given, key,
                                             &(vmprof_code_info){"marker", name, ""});
}

/* The list of copies can be freed under a thread that is in C code and has detached itself. */
uintptr_t vp_py_copy_of_bytecode(const vp_py *py, const vp_py_thread *thread, vp_py_frame frame) {
    enum { ATTACHED = 1 };
    const vp_py_layout *at = py->at;
    uintptr_t copies = vp_py_live_word(py, frame.code, at->code.bytecode_copies), bytecode = 0;
    size_t index = (uint32_t)frame.bytecode_copy;
    bool is_live =
        py->in_place &&
        (int32_t)vp_py_live_word(py, thread->address, at->thread.attachment) == ATTACHED &&
        index < vp_py_live_word(py, copies, 0);
    /* Their count comes first. */
    vp_py_fetch(py, is_live, copies + (1 + index) * sizeof bytecode, &bytecode, sizeof bytecode);
    return bytecode;
}
