/* A short seeded pass of the harnesses that load profiles. VMPROF_FUZZ_ROUNDS makes it longer. */
#include "building.h"
#include "mutating.h"
#include "synthetic.h"
#include "testing.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#define LLVMFuzzerTestOneInput fuzz_any_file
#include "../fuzz/any_file.c"
#undef LLVMFuzzerTestOneInput
#define LLVMFuzzerTestOneInput fuzz_payloads
#include "../fuzz/payloads.c"
/* NOLINTEND(bugprone-suspicious-include) */

static vp_buffer example(const char *format, synthetic_shape shape) {
    vp_profile *profile = synthetic_profile(shape);
    collected_output output = collect_output();
    vp_error error;
    assert_true(
        vp_format_named(format)->write(profile, &(vp_write_options){0}, &output.output, &error));
    vp_profile_free(profile);
    return output.bytes;
}

static void whole_files(void **state) {
    (void)state;
    static const char foreign[] = "\xef\xbb\xbf# mode: wall\r\n\r\nP1;T0;a.py:f:3 12.5\r\n"
                                  "[x];f (a (1).py:2);g (<s>:1);h (libc.so);k (a.lua:7)\t7\n";
    for (const vp_format *format = vp_formats; format->read; format++) {
        vp_buffer file = example(format->name, (synthetic_shape){9, 12, 3, 2, 2, 2, true, true});
        mutate("any_file", fuzz_any_file, file.bytes, file.size);
        vp_buffer_free(&file);
    }
    mutate("any_file", fuzz_any_file, foreign, sizeof foreign - 1);
    assert_true(profiles_found > fuzz_rounds() / 2);
}

static void behind_the_checksum(void **state) {
    (void)state;
    profiles_found = 0;
    for (uint64_t seed = 1; seed <= 2; seed++) {
        vp_buffer file = example(
            "vmprof", (synthetic_shape){seed, 40, 4, 3, 2, 2, true, seed > 1, .heap = seed % 2});
        static uint8_t payload[UINT16_MAX];
        z_stream inflater = {file.bytes + VP_CHUNK_HEADER, (uInt)file.size - VP_CHUNK_HEADER,
                             .next_out = payload, .avail_out = sizeof payload};
        assert_int_equal(inflateInit2(&inflater, -MAX_WBITS), Z_OK);
        assert_int_equal(inflate(&inflater, Z_FINISH), Z_STREAM_END);
        mutate("payloads", fuzz_payloads, payload, inflater.total_out);
        inflateEnd(&inflater);
        vp_buffer_free(&file);
    }
    assert_in_range(profiles_found, fuzz_rounds() / 10, fuzz_rounds() * 19 / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_files),
        cmocka_unit_test(behind_the_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
