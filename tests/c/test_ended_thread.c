/* The collector can find a thread just as it ends. That is no refusal of a clock to tell of. */
#include "testing.h"

#include <pthread.h>
#include <sched.h>

#include "platform/linux/kernel.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"

static void *note_id(void *id) {
    *(uint64_t *)id = vp_thread_id();
    return NULL;
}

static void a_thread_that_has_ended_needs_no_clock(void **state) {
    (void)state;
    uint64_t id;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, note_id, &id), 0);
    pthread_join(thread, NULL);
    while (vp_thread_cpu_ns(id))
        sched_yield();

    assert_int_equal(vmprof_enable(FIXTURE_DIR "/ended.vmprof", 0.001, 0), VMPROF_OK);
    int turn = vp_read_section_try_enter();
    vp_threads_add(id, 0, 1);
    bool refused = atomic_load(&vp_recorder->shared.header->clock_refused);
    vp_read_section_release(turn);
    assert_int_equal(vmprof_disable(), VMPROF_OK);
    assert_false(refused);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_thread_that_has_ended_needs_no_clock)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
