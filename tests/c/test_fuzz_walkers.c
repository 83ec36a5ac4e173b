/* A short seeded pass of the walkers over damaged memory. VMPROF_FUZZ_ROUNDS makes it longer. */
#include <elf.h>

#include "mutating.h"
#include "testing.h"

#include "../fuzz/walkers.c" /* NOLINT(bugprone-suspicious-include) */

static void damaged_memory_gives_a_stack_or_a_refusal(void **state) {
    (void)state;
    if (getenv("QEMU_LD_PREFIX"))
        skip_because("needs Linux itself");
    uint64_t seed = 1;
    static uint8_t input[8192];
    LLVMFuzzerTestOneInput(input, 0);
    assert_int_equal(walks_refused, 0);
    for (size_t round = 0; round < fuzz_rounds() / 4; round++) {
        size_t size = 1 + random_below(&seed, sizeof input);
        for (size_t i = 0; i < size; i++)
            input[i] = (uint8_t)random_below(&seed, 256);
        LLVMFuzzerTestOneInput(input, size);
    }
    assert_true(walks_whole > fuzz_rounds() / 4);
    assert_true(walks_refused > fuzz_rounds() / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_memory_gives_a_stack_or_a_refusal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
