/* What is worked out from machine code must agree with the tables that libc's compiler wrote. */
#include "testing.h"

#include <dlfcn.h>

#include "walk/native/elf/infer.h"
#include "walk/native/elf/instruction.h"
#include "walk/native/elf/mappings.h"

static struct {
    size_t tried, right, wrong, undecoded;
} count;

static void check_function(vp_reader *reader, const vp_fde *fde) {
    static size_t instructions;
    vp_instruction next;
    for (uintptr_t pc = fde->start; pc < fde->end; pc += next.length) {
        uint8_t code[VP_CODE_WINDOW];
        vp_row told, inferred;
        vp_span span;
        if (!vp_memory_read(reader->memory, pc, code, sizeof code) || !vp_cpu_decode(code, &next)) {
            count.undecoded++;
            return;
        }
        if (++instructions % 17 || next.flow == VP_FLOW_PADDING)
            continue;
        assert_true(vp_fde_row(reader, fde, pc, &told, &span));
        count.tried++;
        if (vp_infer_row(reader->memory, pc, false, &inferred, &span.end) &&
            inferred.cfa_register == told.cfa_register)
            ++*(inferred.cfa_offset == told.cfa_offset ? &count.right : &count.wrong);
    }
}

static void inferred_frames_are_libcs_own(void **state) {
    (void)state;
    vp_place place;
    vp_modules_refresh();
    assert_true(vp_modules_find((uintptr_t)dlsym(RTLD_DEFAULT, "getpid"), &place));
    const vp_mapping *libc = vp_mappings_get(&vp_own_mappings, place.module);
    vp_memory_reader memory = {0};
    vp_reader reader = vp_mapping_reader(libc, &memory);
    vp_fde fde;
    for (uintptr_t address = libc->end; vp_fde_find(&reader, libc->index, address - 1, &fde);) {
        check_function(&reader, &fde);
        address = fde.start;
    }
    print_message("%zu places: %zu right, %zu wrong; %zu functions not decoded\n", count.tried,
                  count.right, count.wrong, count.undecoded);
    if (count.tried < 1000)
        skip_because("this libc has no unwind tables");
    assert_true(count.right > count.tried * 3 / 4);
    /* Not none: the tables of hand-written functions, such as longjmp, tell another story. */
    assert_true(count.wrong <= count.tried / 1000);
    assert_true(count.undecoded < 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(inferred_frames_are_libcs_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
