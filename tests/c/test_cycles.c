/* Recordings begin and end amid threads that allocate, load libraries and start threads. */
#include "testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/formats.h"
#include "platform/system.h"
#include "vmprof.h"

static void *allocate(void *unused) {
    for (size_t size = 1; size < 1 << 20; size *= 2) {
        void *volatile memory = malloc(size);
        free(memory);
    }
    return unused;
}

static void *load_library(void *unused) {
    void *library = dlopen(FIXTURE_DIR "/libframes_plain.so", RTLD_NOW);
    if (!library || dlclose(library))
        abort();
    return unused;
}

static void *start_thread(void *unused) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, allocate, NULL) || pthread_join(thread, NULL))
        abort();
    usleep(1000);
    return unused;
}

typedef struct {
    const char *name, *step_name;
    void *(*step)(void *);
    vmprof_code code, step_code;
    pthread_t thread;
} job;

static job jobs[] = {{"allocating", "allocating a step", allocate},
                     {"loading", "loading a step", load_library},
                     {"spawning", "spawning a step", start_thread}};
static atomic_bool stop;

/* A short rest keeps the loader's lock, which is not fair, from starving those who want it. */
static void *work(void *given) {
    const job *own = given;
    vmprof_entry outer, inner;
    vmprof_enter(&outer, own->code);
    for (unsigned steps = 1; !atomic_load(&stop); steps++) {
        vmprof_enter(&inner, own->step_code);
        own->step(NULL);
        vmprof_leave(&inner);
        if (steps % 16 == 0)
            usleep(100);
    }
    vmprof_leave(&outer);
    return NULL;
}

static vmprof_code code_named(const char *name) {
    vmprof_code code;
    assert_int_equal(vmprof_register_code(&(vmprof_code_info){"job", name, "jobs"}, &code), 0);
    return code;
}

/* Fails unless its VM frames are a job's, or a job's and then that job's step's. */
static uint32_t count_vm_frames(const vp_profile *profile, vp_id stack) {
    vp_id *frames = calloc(vp_stack_depth(profile, stack) + 1, sizeof *frames);
    const char *expected = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0, depth = vp_stack_frames(profile, stack, frames); i < depth; i++) {
        const vp_function *function = vp_frame_function(profile, frames[i]);
        if (!vp_is_vm_function(function))
            continue;
        if (count++)
            assert_string_equal(function->name, expected);
        expected = NULL;
        for (size_t j = 0; j < VP_COUNT(jobs); j++)
            if (!strcmp(function->name, jobs[j].name))
                expected = jobs[j].step_name;
        assert_true(expected ? count == 1 : count == 2);
    }
    free(frames);
    return count;
}

static void a_thousand_recordings_leave_the_last_one_exact(void **state) {
    (void)state;
    char path[] = FIXTURE_DIR "/cycles.vmprof";
    for (job *next = jobs; next < jobs + VP_COUNT(jobs); next++) {
        next->code = code_named(next->name);
        next->step_code = code_named(next->step_name);
        assert_int_equal(pthread_create(&next->thread, NULL, work, next), 0);
    }
    const char *cycles = getenv("VMPROF_CYCLES"); /* fewer, for a short run under an emulator */
    for (unsigned long left = cycles ? strtoul(cycles, NULL, 10) : 1000; left--;) {
        assert_int_equal(vmprof_enable(path, 1e-4, 0), VMPROF_OK);
        usleep(left % 4 ? 0 : 4000);
        for (uint64_t start = vp_process_cpu_ns();
             !left && vp_process_cpu_ns() - start < VP_SECOND;)
            usleep(10000);
        assert_int_equal(vmprof_disable(), VMPROF_OK);
    }
    atomic_store(&stop, true);
    for (size_t i = 0; i < VP_COUNT(jobs); i++)
        pthread_join(jobs[i].thread, NULL);

    vp_profile *profile = vp_load(&(const char *){path}, 1, &(vp_error){0});
    assert_non_null(profile);
    size_t in_steps = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        in_steps += count_vm_frames(profile, profile->samples.items[i].stack) == 2 &&
                    profile->samples.items[i].state == VP_STATE_RUNNING;
    assert_true(in_steps >= 10);
    vp_profile_free(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thousand_recordings_leave_the_last_one_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
