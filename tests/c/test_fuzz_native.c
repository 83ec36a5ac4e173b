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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elf_symbols),
        cmocka_unit_test(unwind_tables),
        cmocka_unit_test(rust_names),
        cmocka_unit_test(source_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
