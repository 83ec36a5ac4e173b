#include "testing.h"

#include <string.h>

#include "building.h"
#include "report/summary.h"
#include "symbols/refine.h"

#define POOL "start_thread libc.so.6;serve libgomp.so.1;"

static vp_profile *profile;
static vp_id process;

static int begin(void **state) {
    (void)state;
    profile = vp_profile_new();
    process = build_process(profile, 7, "python app.py", 1000);
    return 0;
}

static int end(void **state) {
    (void)state;
    vp_profile_free(profile);
    return 0;
}

/* For a second, of which it has a CPU for that many milliseconds in ten. */
static vp_id add_thread(const char *frames, uint64_t running_ms) {
    vp_id thread = build_thread(profile, process, "thread");
    for (int i = 0; i < 100; i++) {
        build_sample(profile, thread, frames, VP_STATE_RUNNING, running_ms);
        if (running_ms < 10)
            build_sample(profile, thread, frames, VP_STATE_RUNNABLE, 10 - running_ms);
    }
    return thread;
}

static void refine(void) {
    vp_error error;
    profile = vp_profile_refine(profile, &error);
    assert_non_null(profile);
}

static void assert_root(vp_id thread, const char *name) {
    for (size_t i = 0; i < profile->samples.count; i++) {
        vp_id stack = profile->samples.items[i].stack;
        while (profile->stacks.items[stack].parent)
            stack = profile->stacks.items[stack].parent;
        if (profile->samples.items[i].thread == thread)
            assert_string_equal(
                vp_frame_function(profile, profile->stacks.items[stack].frame)->name, name);
    }
}

static void the_work_tells_the_callers_of_one_runtime_apart(void **state) {
    (void)state;
    add_thread("fit app.py:1;fit libfit.so;parallel libgomp.so.1", 10);
    add_thread("blur app.py:2;blur libblur.so;parallel libgomp.so.1", 10);
    vp_id fitting = add_thread(POOL "fit libfit.so", 10),
          blurring = add_thread(POOL "blur libblur.so", 10);
    refine();
    assert_root(fitting, "fit");
    assert_root(blurring, "blur");
}

static void a_worker_with_two_possible_callers_stays_apart(void **state) {
    (void)state;
    add_thread("first app.py:1;fit libfit.so;parallel libgomp.so.1", 10);
    add_thread("second app.py:2;fit libfit.so;parallel libgomp.so.1", 10);
    vp_id worker = add_thread(POOL "fit libfit.so", 10);
    refine();
    assert_root(worker, "start_thread");
}

static bool finds_too_many_threads(const char *cpus) {
    assert_true(vp_array_push(&profile->notes, (vp_note){process, VP_NOTE_CPU_COUNT, cpus}));
    vp_summary *summary = vp_summarise(profile, (vp_summary_options){0});
    bool found = false;
    for (size_t i = 0; i < summary->findings.count; i++)
        found |= !strcmp(summary->findings.items[i].id, "oversubscription");
    vp_summary_free(summary);
    return found;
}

static void
waiting_for_a_cpu_is_blamed_on_the_threads_only_if_they_outnumber_the_cores(void **state) {
    (void)state;
    add_thread("fit app.py:1;fit libfit.so;parallel libgomp.so.1", 2);
    for (int i = 0; i < 9; i++)
        add_thread(POOL "fit libfit.so", 2);
    refine();
    assert_true(finds_too_many_threads("2"));
    assert_false(finds_too_many_threads("16"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_work_tells_the_callers_of_one_runtime_apart),
        TEST(a_worker_with_two_possible_callers_stays_apart),
        TEST(waiting_for_a_cpu_is_blamed_on_the_threads_only_if_they_outnumber_the_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
