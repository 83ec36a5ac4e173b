#include "testing.h"

#include "building.h"
#include "profile/filter.h"
#include "report/heap.h"

#define LOAD "main app.py:3;load app.py:9"
#define KEEP "main app.py:4;keep app.py:20"

typedef struct {
    vp_profile *profile;
    vp_heap_sums heap;
    vp_summary *summary;
} fixture;

static vp_id add_process(fixture *self, uint32_t pid, uint64_t from_ms, uint64_t to_ms) {
    vp_id process = build_process(self->profile, pid, "python app.py", to_ms);
    self->profile->processes.items[process].start_ns += from_ms * VP_MILLISECOND;
    return build_thread(self->profile, process, "MainThread");
}

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    self->profile = vp_profile_new();
    add_process(self, 50, 0, 10000);
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    vp_heap_sums_free(&self->heap);
    vp_summary_free(self->summary);
    vp_profile_free(self->profile);
    free(self);
    return 0;
}

static void select_by(fixture *self, vp_rule_kind kind, const char *value) {
    vp_error error;
    vp_profile *selected = vp_profile_filter(self->profile, &(vp_rule){kind, value}, 1, &error);
    assert_non_null(selected);
    vp_profile_free(self->profile);
    self->profile = selected;
}

static void assert_mib(fixture *self, int64_t peak, int64_t live, int64_t allocated) {
    vp_heap_sums_free(&self->heap);
    assert_true(vp_sum_heap(self->profile, &self->heap));
    assert_int_equal(self->heap.total[VP_VIEW_PEAK].bytes, peak << 20);
    assert_int_equal(self->heap.total[VP_VIEW_LIVE].bytes, live << 20);
    assert_int_equal(self->heap.total[VP_VIEW_ALLOCATED].bytes, allocated << 20);
}

static void the_changes_of_one_time_are_one_step(void **state) {
    fixture *self = *state;
    build_heap_change(self->profile, 1, LOAD, 1000, 300, 300);
    build_heap_change(self->profile, 1, KEEP, 2000, 100, 100);
    build_heap_change(self->profile, 1, LOAD, 2000, 0, -300);
    assert_mib(self, 300, 100, 400);
    assert_int_equal(self->heap.peak_ns, TEST_START_NS + VP_SECOND);
    assert_int_equal(self->heap.sites.items[1].in[VP_VIEW_PEAK].bytes, 0);
    select_by(self, VP_RULE_FROM, "3");
    assert_mib(self, 100, 100, 0);
}

static void a_process_holds_nothing_after_its_end(void **state) {
    fixture *self = *state;
    build_heap_change(self->profile, 1, KEEP, 500, 10, 10);
    build_heap_change(self->profile, add_process(self, 51, 1000, 3000), LOAD, 2000, 200, 200);
    build_heap_change(self->profile, add_process(self, 52, 4000, 8000), LOAD, 5000, 100, 100);
    assert_mib(self, 210, 310, 310);
    select_by(self, VP_RULE_TO, "6");
    assert_mib(self, 210, 110, 310);
}

static void a_later_file_replaces_what_an_earlier_one_held(void **state) {
    fixture *self = *state;
    vp_id later = add_process(self, 50, 9990, 20000);
    build_heap_change(self->profile, later, KEEP, 9990, 0, 100);
    build_heap_change(self->profile, later, KEEP, 15000, 50, 50);
    build_heap_change(self->profile, 1, KEEP, 1000, 100, 100);
    assert_mib(self, 150, 150, 150);
    for (size_t i = 0; i < self->heap.timeline.count; i++)
        assert_true(self->heap.timeline.items[i].bytes >= 100 << 20);
    select_by(self, VP_RULE_TO, "12");
    assert_mib(self, 100, 100, 100);
    select_by(self, VP_RULE_TO, "5");
    assert_mib(self, 100, 100, 100);
}

static void a_free_without_its_block_counts_for_nothing(void **state) {
    fixture *self = *state;
    build_heap_change(self->profile, 1, KEEP, 1000, 100, 100);
    build_heap_change(self->profile, 1, LOAD, 2000, 0, -30);
    assert_mib(self, 100, 100, 100);
}

/* NULL if the live view has no such finding. */
static const char *finding(fixture *self, const char *id) {
    vp_summary_free(self->summary);
    assert_true(vp_switch_to_heap(self->profile, VP_VIEW_LIVE));
    self->summary = vp_summarise(self->profile, (vp_summary_options){0});
    assert_non_null(self->summary);
    for (size_t i = 0; i < self->summary->findings.count; i++)
        if (!strcmp(self->summary->findings.items[i].id, id))
            return self->summary->findings.items[i].text;
    return NULL;
}

/* Steps are a tenth of a second apart. The program is busy in each. */
static void hold(fixture *self, int64_t (*mib_at)(int step), int steps) {
    for (int step = 1; step <= steps; step++) {
        int64_t change = mib_at(step) - (step > 1 ? mib_at(step - 1) : 0);
        build_heap_change(self->profile, 1, KEEP, 100ULL * step, VP_MAX(change, 0), change);
        build_heap_change(self->profile, 1, LOAD, 100ULL * step, 50, 0);
    }
}

static int64_t steadily(int step) {
    return 2LL * step;
}
static int64_t after_a_warm_up(int step) {
    return 300 + steadily(step);
}
static int64_t from_the_middle(int step) {
    return steadily(VP_MAX(step - 50, 0));
}
static int64_t under_temporaries(int step) {
    return steadily(step) + 500LL * (step % 2);
}
static int64_t until_full(int step) {
    return steadily(VP_MIN(step, 85));
}
static int64_t ever_more_slowly(int step) {
    return 300LL * step / (step + 15);
}
static int64_t until_collected(int step) {
    return steadily(step % 51);
}
static int64_t in_a_last_phase(int step) {
    return 10 * steadily(VP_MAX(step - 75, 0));
}
static int64_t all_at_once(int step) {
    return step > 60 ? 500 : 0;
}

static void only_lasting_growth_is_a_leak(void **state) {
    const struct {
        int64_t (*shape)(int);
        int steps;
        bool leaks;
    } cases[] = {
        {steadily, 100, true},         {steadily, 70, true},
        {steadily, 20, false},         {after_a_warm_up, 100, true},
        {from_the_middle, 100, true},  {under_temporaries, 100, true},
        {until_full, 100, false},      {ever_more_slowly, 100, false},
        {until_collected, 100, false}, {in_a_last_phase, 100, false},
        {all_at_once, 100, false},
    };
    fixture *self = *state;
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        self->profile->heap_changes.count = 0;
        hold(self, cases[i].shape, cases[i].steps);
        if (!finding(self, "leak") == cases[i].leaks)
            fail_msg("case %zu", i);
        if (cases[i].leaks)
            assert_in_range(self->summary->heap->leaks.items[0].bytes_per_second, 19 << 20,
                            21 << 20);
    }
}

static void what_a_job_builds_in_one_pass_is_not_called_a_leak(void **state) {
    fixture *self = *state;
    for (uint64_t step = 1; step <= 100; step++)
        build_heap_change(self->profile, 1, KEEP, 100 * step, 4, 2);
    self->profile->statuses.items[1].os_cpu_ns = 9 * VP_SECOND;
    assert_null(finding(self, "leak"));
    assert_holds(finding(self, "growth"), "Growth: keep (app.py:20) holds 200 MiB");
    self->profile->statuses.items[1].os_cpu_ns = VP_SECOND / 2;
    assert_non_null(finding(self, "leak"));
    self->profile->statuses.items[1].os_cpu_ns = 9 * VP_SECOND;
    assert_true(vp_array_push(&self->profile->requests,
                              (vp_request){TEST_START_NS + VP_SECOND, VP_MILLISECOND, 1}));
    assert_non_null(finding(self, "leak"));
}

static void a_leak_runs_across_rotated_files(void **state) {
    fixture *self = *state;
    self->profile->statuses.items[1].time_ns = TEST_START_NS + 300 * VP_MILLISECOND;
    for (uint64_t file = 0; file < 10; file++) {
        vp_id thread = file ? add_process(self, 50, 300 * file, 300 * (file + 1)) : 1;
        build_heap_change(self->profile, thread, KEEP, 300 * file, 0, 30 * (int64_t)file);
        for (uint64_t step = 0; step < 30; step++) {
            build_heap_change(self->profile, thread, KEEP, 300 * file + 10 * step + 5, 1, 1);
            build_heap_change(self->profile, thread, LOAD, 300 * file + 10 * step + 5, 20, 0);
        }
    }
    assert_holds(finding(self, "leak"), "keep (app.py:20) holds 300 MiB");
    assert_in_range(self->summary->heap->leaks.items[0].bytes_per_second, 95 << 20, 105 << 20);
}

static void nothing_is_a_leak_once_a_block_or_a_free_is_lost(void **state) {
    fixture *self = *state;
    vp_heap_status *status = &self->profile->statuses.items[1].heap;
    hold(self, steadily, 100);
    status->dropped_frees = 3;
    assert_null(finding(self, "leak"));
    assert_holds(self->summary->trust.text, "dropped 3 frees");
    status->dropped_frees = 0;
    status->dropped_blocks = 1;
    assert_null(finding(self, "leak"));
    assert_holds(self->summary->trust.text, "dropped 1 sampled block,");
    status->dropped_blocks = 0;
    assert_true(vp_array_push(&self->profile->notes, (vp_note){0, VP_NOTE_INCOMPLETE, "damaged"}));
    assert_null(finding(self, "leak"));
}

static void after_attaching_a_leak_must_show_in_resident_memory(void **state) {
    fixture *self = *state;
    hold(self, steadily, 100);
    self->profile->statuses.items[1].heap.resident_bytes = 500 << 20;
    assert_true(
        vp_array_push(&self->profile->memory, (vp_memory_use){1, TEST_START_NS, 500 << 20}));
    assert_null(finding(self, "leak"));
    assert_true(vp_array_push(&self->profile->memory,
                              (vp_memory_use){1, TEST_START_NS + 9 * VP_SECOND, 680 << 20}));
    assert_non_null(finding(self, "leak"));
}

static void churn_is_what_lives_briefly(void **state) {
    fixture *self = *state;
    build_heap_change(self->profile, 1, KEEP, 1, 9000, 9000);
    hold(self, steadily, 100);
    assert_holds(finding(self, "churn"), "load (app.py:9) allocated 4.9 GiB (500 MiB a second)");
}

static void freed_memory_that_stays_resident_is_told_from_a_leak(void **state) {
    fixture *self = *state;
    build_heap_change(self->profile, 1, KEEP, 1000, 500, 500);
    build_heap_change(self->profile, 1, LOAD, 1000, 20, 20);
    self->profile->statuses.items[1].heap.resident_bytes = 10 << 20;
    assert_true(
        vp_array_push(&self->profile->memory,
                      (vp_memory_use){1, TEST_START_NS + 1100 * VP_MILLISECOND, 540 << 20}));
    assert_null(finding(self, "unexplained"));
    build_heap_change(self->profile, 1, KEEP, 5000, 0, -500);
    assert_holds(finding(self, "unexplained"), "no live block explains 510 MiB of the 540 MiB");
    assert_holds(finding(self, "unexplained"), "freed memory that the allocator keeps");
    select_by(self, VP_RULE_FOCUS, "keep");
    assert_null(finding(self, "unexplained"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_changes_of_one_time_are_one_step),
        TEST(a_process_holds_nothing_after_its_end),
        TEST(a_later_file_replaces_what_an_earlier_one_held),
        TEST(a_free_without_its_block_counts_for_nothing),
        TEST(only_lasting_growth_is_a_leak),
        TEST(what_a_job_builds_in_one_pass_is_not_called_a_leak),
        TEST(a_leak_runs_across_rotated_files),
        TEST(nothing_is_a_leak_once_a_block_or_a_free_is_lost),
        TEST(after_attaching_a_leak_must_show_in_resident_memory),
        TEST(churn_is_what_lives_briefly),
        TEST(freed_memory_that_stays_resident_is_told_from_a_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
