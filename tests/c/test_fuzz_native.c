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
#define LLVMFuzzerTestOneInput fuzz_source_names
#include "../fuzz/source_names.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_method_tables
#include "../fuzz/method_tables.c"
/* NOLINTEND(bugprone-suspicious-include) */

static uint8_t *read_fixture(size_t *size) {
    vp_image image;
    assert_true(vp_image_open(&image, FIXTURE_DIR "/libframes_plain.so"));
    uint8_t *bytes = malloc(*size = image.size);
    assert_true(vp_image_read(&image, 0, bytes, image.size));
    vp_image_close(&image);
    return bytes;
}

static void elf_symbols(void **state) {
    (void)state;
    size_t size;
    uint8_t *file = read_fixture(&size);
    mutate("elf_symbols", fuzz_elf_symbols, file, size);
    assert_true(elf_symbols_found > fuzz_rounds());
    free(file);
}

static void unwind_tables(void **state) {
    (void)state;
    size_t size;
    uint8_t *file = read_fixture(&size);
    const Elf64_Phdr *segment = (Elf64_Phdr *)(file + ((Elf64_Ehdr *)file)->e_phoff);
    while (segment->p_type != PT_GNU_EH_FRAME)
        segment++;
    mutate("unwind_tables", fuzz_unwind_tables, file + segment->p_offset, 600);
    assert_true(unwind_rows_found > fuzz_rounds());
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
        0x14A695444,     40, 0,      0,      0,                         /* the header */
        2 | 56ULL << 32, 1,  0x1000, 1,      0x1000, 7,      'a',       /* lines */
        0 | 64ULL << 32, 1,  0,      0x1000, 0x1000, 0x40,   0,    'f', /* their code */
        1 | 64ULL << 32, 2,  0,      0x1400, 0x1000, 0x1400, 0x40, 0};  /* which moves */
    mutate("perf_files", fuzz_perf_files, map, strlen(map));
    assert_true(perf_symbols_found > fuzz_rounds());
    perf_symbols_found = 0;
    mutate("perf_files", fuzz_perf_files, dump, sizeof dump);
    assert_true(perf_symbols_found > fuzz_rounds());
}

static void gdb_jit(void **state) {
    (void)state;
    size_t size;
    uint8_t *file = read_fixture(&size);
    vp_buffer memory = {0};
    const uint64_t list[7] = {1, 0, GDB_BASE + 24, 0, 0, GDB_BASE + sizeof list, size};
    vp_buffer_add(&memory, list, sizeof list);
    vp_buffer_add(&memory, file, size);
    mutate("gdb_jit", fuzz_gdb_jit, memory.bytes, memory.size);
    assert_true(gdb_functions_found > fuzz_rounds());
    vp_buffer_free(&memory);
    free(file);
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
        cmocka_unit_test(elf_symbols),  cmocka_unit_test(unwind_tables),
        cmocka_unit_test(rust_names),   cmocka_unit_test(source_text),
        cmocka_unit_test(perf_files),   cmocka_unit_test(gdb_jit),
        cmocka_unit_test(source_names), cmocka_unit_test(method_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
