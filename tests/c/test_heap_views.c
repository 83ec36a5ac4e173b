#include "testing.h"

#include "building.h"
#include "profile/filter.h"
#include "profile/heap.h"

#define LOAD "main app.py:3;load app.py:9"
#define KEEP "main app.py:4;keep app.py:20"

typedef struct {
    vp_profile *profile;
    vp_heap_sums heap;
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_changes_of_one_time_are_one_step),
        TEST(a_process_holds_nothing_after_its_end),
        TEST(a_later_file_replaces_what_an_earlier_one_held),
        TEST(a_free_without_its_block_counts_for_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
