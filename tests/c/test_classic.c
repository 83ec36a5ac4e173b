#include "building.h"
#include "mutating.h"
#include "testing.h"

#include <string.h>

#include "../fuzz/classic.c" /* NOLINT(bugprone-suspicious-include) */

static vp_profile *profile;
static vp_id process, thread;
static collected_output written;
static vp_classic_file file;

static int set_up(void **state) {
    (void)state;
    profile = vp_profile_new();
    process = build_process(profile, 7, "python app.py", 1000);
    thread = build_thread(profile, process, "main");
    written = collect_output();
    vp_classic_init(&file);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    vp_profile_free(profile);
    vp_buffer_free(&written.bytes);
    vp_classic_free(&file);
    return 0;
}

static void parse_written(size_t size) {
    vp_classic_free(&file);
    vp_classic_init(&file);
    vp_classic_feed(&file, written.bytes.bytes, size);
    assert_true(vp_classic_finish(&file));
}

static void write_and_parse(unsigned mode) {
    vp_error error;
    written.bytes.size = 0;
    assert_true(vp_profile_write(profile, vp_classic_writer(&written.output, mode), &error));
    parse_written(written.bytes.size);
    assert_true(file.has_trailer);
}

static size_t samples_of_trace(uint32_t trace) {
    size_t count = 0;
    for (size_t i = 0; i < file.samples.count; i++)
        count += file.samples.items[i].trace == trace;
    return count;
}

static void counts_are_proportional_to_time(void **state) {
    (void)state;
    uint64_t seed = 1, total_ns[2] = {0};
    for (int i = 0; i < 20000; i++) {
        uint64_t weight_ns =
            i % 2 ? random_below(&seed, 600000) : 1000000 + random_below(&seed, 3000000);
        build_sample(profile, thread, i % 2 ? "light a.py:1" : "heavy a.py:2", VP_STATE_RUNNING, 1)
            ->weight_ns = weight_ns;
        total_ns[i % 2] += weight_ns;
    }
    write_and_parse(0);
    uint64_t periods = (total_ns[0] + total_ns[1]) / VP_MILLISECOND;
    assert_in_range(file.samples.count, periods, periods + 1);
    uint64_t light = total_ns[1] / VP_MILLISECOND;
    assert_in_range(samples_of_trace(2), light * 95 / 100, light * 105 / 100);
}

static void threads_shorter_than_a_period_add_up(void **state) {
    (void)state;
    for (int i = 0; i < 1000; i++)
        build_sample(profile, build_thread(profile, process, "short"), "run a.py:1",
                     VP_STATE_RUNNING, 1)
            ->weight_ns = VP_MILLISECOND / 4;
    write_and_parse(0);
    assert_in_range(file.samples.count, 245, 255);
}

static void waiting_counts_only_in_real_time(void **state) {
    (void)state;
    build_sample(profile, thread, "work a.py:1", VP_STATE_RUNNING, 3);
    build_sample(profile, thread, "sleep a.py:2", VP_STATE_BLOCKED, 40);
    build_sample(profile, thread, "task a.py:3", VP_STATE_AWAITING, 500);
    write_and_parse(0);
    assert_int_equal(file.samples.count, 3);
    write_and_parse(VP_CLASSIC_REAL_TIME);
    assert_int_equal(file.samples.count, 43);
}

static void an_absurd_weight_is_refused(void **state) {
    (void)state;
    vp_error error;
    build_sample(profile, thread, "work a.py:1", VP_STATE_RUNNING, 1)->weight_ns = UINT64_MAX / 2;
    assert_false(vp_profile_write(profile, vp_classic_writer(&written.output, 0), &error));
    assert_non_null(strstr(error.message, "too long"));
}

static void a_stack_too_deep_keeps_its_ends(void **state) {
    (void)state;
    vp_id middle = profile->stacks.items[build_stack(profile, "middle a.py:2")].frame;
    vp_id leaf = build_stack(profile, "leaf a.py:3"), stack = build_stack(profile, "root a.py:1");
    for (int i = 0; i < 40000; i++)
        stack = vp_profile_add_stack(profile, (vp_stack){stack, middle});
    stack = vp_profile_add_stack(profile, (vp_stack){stack, profile->stacks.items[leaf].frame});
    build_sample(profile, thread, "root a.py:1", VP_STATE_RUNNING, 1)->stack = stack;
    write_and_parse(VP_CLASSIC_LINES);
    static vp_classic_entry entries[VP_CLASSIC_MAX_SLOTS];
    assert_int_equal(vp_classic_trace(&file, 1, entries), VP_CLASSIC_MAX_SLOTS);
    assert_int_equal(entries[1].value, -1);
    assert_int_equal(entries[VP_CLASSIC_MAX_SLOTS - 1].value, -3);
}

static void build_mixed_samples(void) {
    for (int i = 0; i < 5; i++) {
        build_sample(profile, thread, "main a.py:3;work a.py:9;deflate libz.so", VP_STATE_RUNNING,
                     1);
        build_sample(profile, thread, "main a.py:4;[marker];other b.py:2", VP_STATE_RUNNING, 1);
    }
}

static void a_file_cut_anywhere_names_all_that_it_holds(void **state) {
    (void)state;
    build_mixed_samples();
    write_and_parse(0);
    for (size_t size = 40, samples = 0; size < written.bytes.size; size++) {
        parse_written(size);
        vp_classic_totals totals = {0};
        assert_true(vp_classic_count(&file, NULL, &totals));
        assert_true(totals.values.count <= file.names.count);
        assert_in_range(file.samples.count, samples, samples + 1);
        assert_false(file.has_trailer);
        samples = file.samples.count;
        vp_classic_totals_free(&totals);
    }
    assert_int_equal(file.samples.count, 10);
}

static void names_split_around_their_line(void **state) {
    (void)state;
    vp_classic_parts parts = vp_classic_split("n:std::sort:12:C:\\a.cc");
    assert_int_equal(parts.name.size, strlen("std::sort"));
    assert_memory_equal(parts.line.start, "12:", parts.line.size + 1);
    assert_string_equal(parts.file.start, "C:\\a.cc");
    assert_int_equal(vp_classic_split("jit:1234").count, 2);
    assert_int_equal(vp_classic_split("<unknown code>").count, 1);
}

static void mutated_files_are_read_safely(void **state) {
    (void)state;
    static const unsigned modes[] = {0, VP_CLASSIC_LINES | VP_CLASSIC_MEMORY, VP_CLASSIC_RPYTHON};
    enum { VERSION_AT = 42 };
    build_mixed_samples();
    for (size_t i = 0; i < VP_COUNT(modes); i++) {
        write_and_parse(modes[i]);
        mutate("classic", LLVMFuzzerTestOneInput, written.bytes.bytes, written.bytes.size);
    }
    write_and_parse(VP_CLASSIC_MEMORY);
    written.bytes.bytes[VERSION_AT] = 7; /* and what was memory is now a stamp */
    written.bytes.bytes[VERSION_AT + 1] = 0;
    mutate("classic", LLVMFuzzerTestOneInput, written.bytes.bytes, written.bytes.size);
    assert_true(classic_trees_found > fuzz_rounds());
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(counts_are_proportional_to_time),  TEST(threads_shorter_than_a_period_add_up),
        TEST(waiting_counts_only_in_real_time), TEST(an_absurd_weight_is_refused),
        TEST(a_stack_too_deep_keeps_its_ends),  TEST(a_file_cut_anywhere_names_all_that_it_holds),
        TEST(names_split_around_their_line),    TEST(mutated_files_are_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
