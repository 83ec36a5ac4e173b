/* A short seeded pass of the other parsers' fuzz harnesses. VMPROF_FUZZ_ROUNDS makes it longer. */
#include "mutating.h"
#include "testing.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#define LLVMFuzzerTestOneInput fuzz_elf_symbols
#include "../fuzz/elf_symbols.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_unwind_tables
#include "../fuzz/unwind_tables.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_rust_names
#include "../fuzz/rust_names.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_source_text
#include "../fuzz/source_text.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_perf_files
#include "../fuzz/perf_files.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_gdb_jit
#include "../fuzz/gdb_jit.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_line_tables
#include "../fuzz/line_tables.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_hotspot
#include "../fuzz/hotspot.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_source_names
#include "../fuzz/source_names.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_method_tables
#include "../fuzz/method_tables.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define LIBRARY FIXTURE_DIR "/libframes_plain.so"

static uint8_t *read_fixture(const char *path, size_t *size) {
    vp_image image;
    assert_true(vp_image_open(&image, path));
    uint8_t *bytes = malloc(*size = image.size);
    assert_true(vp_image_read(&image, 0, bytes, image.size));
    vp_image_close(&image);
    return bytes;
}

static void elf_symbols(void **state) {
    (void)state;
    size_t size;
    uint8_t *file = read_fixture(LIBRARY, &size);
    mutate("elf_symbols", fuzz_elf_symbols, file, size);
    assert_true(elf_symbols_found > fuzz_rounds() / 10);
    free(file);
}

static void unwind_tables(void **state) {
    (void)state;
    size_t size;
    uint8_t *file = read_fixture(LIBRARY, &size);
    const Elf64_Phdr *segment = (Elf64_Phdr *)(file + ((Elf64_Ehdr *)file)->e_phoff);
    while (segment->p_type != PT_GNU_EH_FRAME)
        segment++;
    mutate("unwind_tables", fuzz_unwind_tables, file + segment->p_offset, 600);
    assert_true(unwind_rows_found > fuzz_rounds() / 10);
    mutate("unwind_tables", fuzz_unwind_tables, (const void *)mutate, 300); /* real machine code */
    free(file);
}

static void rust_names(void **state) {
    (void)state;
    static const char *const seeds[] = {
        "_RNCINvXC3appINtB5_3BoxdENtB5_5Shape4areaRL_ShFUKCAlj4_EuDNtB5_1Tp1XlEL_Kb1_Es_0",
        "_ZN33_$LT$a..B$u20$as$u20$c..Draw$GT$_4draw17h0123456789abcdefE"};
    for (size_t i = 0; i < VP_COUNT(seeds); i++)
        mutate("rust_names", fuzz_rust_names, seeds[i], strlen(seeds[i]));
    assert_true(rust_names_found > fuzz_rounds() / 10);
}

static void source_text(void **state) {
    (void)state;
    static const char *const seeds[] = {"# coding: latin_1\r\nclass A(B):\n\t'''\xe9\n'''\n\tasync "
                                        "def f(x=[\n]): \\\n  g\n\t\tdef g(): 1",
                                        "local function a.b:c() end -- x\n\rt.f = function() "
                                        "return 'end\\'' end\nfunction g(a) end"};
    for (size_t i = 0; i < VP_COUNT(seeds); i++)
        mutate("source_text", fuzz_source_text, seeds[i], strlen(seeds[i]));
    assert_true(source_names_found > fuzz_rounds());
}

static void perf_files(void **state) {
    (void)state;
    static const char map[] =
        "1000 40 JS:*f /a b.js:3:4\n0x1020 0x800 int A.f(int)\r\n1000 8 py::f\n";
    static const uint64_t dump[] = {
        0x14A695444,     40, 0,      0,      0,                              /* the header */
        2 | 56ULL << 32, 1,  0x1000, 1,      0x1000, 7,      'a',            /* lines */
        4 | 48ULL << 32, 1,  8,      0,      0,      4,                      /* a table */
        0 | 80ULL << 32, 1,  0,      0x1000, 0x1000, 16,     0,   'f', 0, 0, /* their code */
        1 | 64ULL << 32, 2,  0,      0x1400, 0x1000, 0x1400, 16,  0};        /* which moves */
    mutate("perf_files", fuzz_perf_files, map, strlen(map));
    assert_true(perf_symbols_found > fuzz_rounds());
    perf_symbols_found = 0;
    mutate("perf_files", fuzz_perf_files, dump, sizeof dump);
    assert_true(perf_symbols_found > fuzz_rounds() / 2);
    assert_true(perf_tables_found > fuzz_rounds() / 4);
}

static void mutate_in_list(const uint8_t *file, size_t size) {
    vp_buffer memory = {0};
    const uint64_t list[7] = {1, 0, GDB_BASE + 24, 0, 0, GDB_BASE + sizeof list, size};
    vp_buffer_add(&memory, list, sizeof list);
    vp_buffer_add(&memory, file, size);
    mutate("gdb_jit", fuzz_gdb_jit, memory.bytes, memory.size);
    vp_buffer_free(&memory);
}

static void gdb_jit(void **state) {
    (void)state;
    size_t size;
    uint8_t *file = read_fixture(LIBRARY, &size);
    mutate_in_list(file, size);
    assert_true(gdb_functions_found > fuzz_rounds() / 10);
    free(file);
}

static void line_tables(void **state) {
    (void)state;
    static const char *const objects[] = {FIXTURE_DIR "/dwarf4.o", FIXTURE_DIR "/dwarf5.o"};
    for (size_t i = 0, size; i < VP_COUNT(objects); i++) {
        uint8_t *file = read_fixture(objects[i], &size);
        const Elf64_Ehdr *header = (Elf64_Ehdr *)file;
        Elf64_Shdr *sections = (Elf64_Shdr *)(file + header->e_shoff);
        const char *names = (char *)file + sections[header->e_shstrndx].sh_offset;
        gdb_lines_found = line_tables_found = 0;
        for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
            if (!strcmp(names + section->sh_name, ".text"))
                section->sh_addr = 0x1000;
            if (!strcmp(names + section->sh_name, ".debug_line"))
                mutate("line_tables", fuzz_line_tables, file + section->sh_offset,
                       section->sh_size);
        }
        mutate_in_list(file, size);
        assert_true(line_tables_found > fuzz_rounds() / 10 && gdb_lines_found > fuzz_rounds() / 10);
        free(file);
    }
}

static uintptr_t put(vp_buffer *memory, const void *bytes, size_t size) {
    vp_buffer_add(memory, bytes, size);
    return HOTSPOT_BASE + memory->size - size;
}

#define PUT_WORDS(memory, ...)                                                                     \
    put(memory, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uintptr_t put_text(vp_buffer *memory, const char *text) {
    return put(memory, text, strlen(text) + 1);
}

/* A JVM whose one heap has one block of two segments. */
static void hotspot(void **state) {
    (void)state;
    vp_buffer bytes = {0}, *jvm = &bytes, table = {0};
    put(jvm, (uint8_t[0x120]){[0x100] = 1}, 0x120);
    uintptr_t pool =
        PUT_WORDS(jvm, HOTSPOT_BASE + 0x130, HOTSPOT_BASE + 0x138, HOTSPOT_BASE + 0x13d);
    put(jvm, "\3\0run\3\0a/B", 10);
    uintptr_t constant = PUT_WORDS(jvm, pool, 0), method = PUT_WORDS(jvm, constant);
    uintptr_t label = put_text(jvm, "nmethod"), map = put(jvm, "\0\1", 2);
    uintptr_t heap = PUT_WORDS(jvm, HOTSPOT_CODE, HOTSPOT_CODE + 0x100, map, 7);
    uintptr_t items = PUT_WORDS(jvm, heap), array = PUT_WORDS(jvm, 1, items);
    uintptr_t heaps = PUT_WORDS(jvm, array);
    const struct {
        const char *type, *field;
        uint64_t offset, address;
    } entries[] = {{"GrowableArrayBase", "_len"},
                   {"GrowableArray<int>", "_data", 8},
                   {"CodeHeap", "_memory"},
                   {"CodeHeap", "_segmap", 16},
                   {"CodeHeap", "_log2_segment_size", 24},
                   {"VirtualSpace", "_low"},
                   {"VirtualSpace", "_high", 8},
                   {"HeapBlock::Header", "_used"},
                   {"CodeBlob", "_name"},
                   {"nmethod", "_method", 8},
                   {"nmethod", "_compile_id", 16},
                   {"Method", "_constMethod"},
                   {"ConstMethod", "_constants"},
                   {"ConstMethod", "_name_index", 8},
                   {"ConstantPool", "_pool_holder"},
                   {"Klass", "_name"},
                   {"Symbol", "_length"},
                   {"Symbol", "_body", 2},
                   {"CodeCache", "_heaps", 0, heaps},
                   {"HeapBlock", "", 8},
                   {"ConstantPool", "", 8}};
    for (size_t i = 0; i < VP_COUNT(entries); i++) {
        uintptr_t type = put_text(jvm, entries[i].type), field = put_text(jvm, entries[i].field);
        PUT_WORDS(&table, type, entries[i].offset, field, entries[i].address);
    }
    uintptr_t fields = put(jvm, table.bytes, table.size), types = fields + table.size - 64;
    memcpy(bytes.bytes, &(vp_hotspot_tables){{fields, 32, 0, 8, 16, 24}, {types, 32, 0, 8}},
           sizeof(vp_hotspot_tables));
    memcpy(bytes.bytes + 0x108, (uint64_t[]){label, method, 1}, 24);
    mutate("hotspot", fuzz_hotspot, bytes.bytes, bytes.size);
    assert_true(hotspot_methods_found > fuzz_rounds() / 10);
    vp_buffer_free(&bytes);
    vp_buffer_free(&table);
}

/* The code that it was made for has made way for other code, and the collector is yet to know. */
static void an_unwind_table_serves_only_its_own_code(void **state) {
    (void)state;
    static vp_jit_tables tables;
    uint8_t code[32] = {1};
    uintptr_t start = (uintptr_t)code;
    vp_memory_reader memory = {start, start + sizeof code};
    vp_jit_table table = {start, start + sizeof code, vp_jit_code_hash(code, sizeof code), 8};
    vp_jit_tables_put(&tables, &table);
    assert_true(vp_jit_tables_find(&tables, &memory, start + 4, &table));
    code[20]++;
    assert_false(vp_jit_tables_find(&tables, &memory, start + 4, &table));
    code[20]--;
    tables.slots[0].eh_frame[3]++; /* as while the collector writes it */
    assert_false(vp_jit_tables_find(&tables, &memory, start + 4, &table));
}

static void source_names(void **state) {
    (void)state;
    static const char *const seeds[] = {
        "__pyx_fuse_0__pyx_pw_3pkg_1m_5Class_7method", "CPyPy_m___visit_Lines_gen_____next__",
        "cfunc._ZN7cpython4shop6Basket5total12_3clocals_3e7a_c3_b6B2v1E",
        "<a::B as c<d>>::__pymethod_e__",
        "pybind11::cpp_function::initialize<init(m&)::{lambda(int)#1}, int>(a)"};
    for (size_t i = 0; i < VP_COUNT(seeds); i++)
        mutate("source_names", fuzz_source_names, seeds[i], strlen(seeds[i]));
    assert_true(source_names_given > fuzz_rounds());
}

static void method_tables(void **state) {
    (void)state;
    const uint64_t data[] = {'f',
                             'm',
                             0,
                             0,
                             METHODS_BASE,
                             METHODS_BASE + 8,
                             4,
                             0, /* a method */
                             METHODS_BASE + 8,
                             0,
                             0,
                             METHODS_BASE + 32, /* its module */
                             64,
                             METHODS_BASE + 32,
                             METHODS_BASE + 8,
                             0,
                             0,
                             METHODS_BASE + 96}; /* a type */
    mutate("method_tables", fuzz_method_tables, data, sizeof data);
    assert_true(methods_found > fuzz_rounds() / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elf_symbols),
        cmocka_unit_test(unwind_tables),
        cmocka_unit_test(rust_names),
        cmocka_unit_test(source_text),
        cmocka_unit_test(perf_files),
        cmocka_unit_test(gdb_jit),
        cmocka_unit_test(source_names),
        cmocka_unit_test(method_tables),
        cmocka_unit_test(line_tables),
        cmocka_unit_test(hotspot),
        cmocka_unit_test(an_unwind_table_serves_only_its_own_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
