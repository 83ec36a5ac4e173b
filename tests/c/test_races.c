/* Threads race through read sections, the ring and the code cache. Also run under ThreadSanitizer.
 */
#include "testing.h"

#include <pthread.h>
#include <sched.h>

#include "base/map.h"
#include "collector/ring_reader.h"
#include "recorder/messages.h"
#include "recorder/read_section.h"
#include "walk/code_cache.h"

enum { THREADS = 4, ROUNDS = 30000 };

static pthread_t threads[THREADS];
static atomic_uint running;

static void start_threads(void *(*work)(void *)) {
    atomic_store(&running, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
}

static void join_threads(void) {
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

enum { RING_HALF = 1 << 14 }; /* so that it is often full */
static _Atomic uint32_t ring_next;
static uint64_t ring_bytes[2 * (size_t)RING_HALF / sizeof(uint64_t)],
    copy[RING_HALF / sizeof(uint64_t) + 1];
static vp_ring_reader reader = {{&ring_next, (uint8_t *)ring_bytes, RING_HALF}};
static uint64_t received[THREADS];

/* Each message is filled in slowly, so that a reader who does not wait sees it unfinished. */
static void *send_numbers(void *own) {
    for (uint64_t number = 0; number < ROUNDS;) {
        int slot = vp_read_section_try_enter();
        uint32_t depth = (uint32_t)(number % 17);
        size_t size = sizeof(vp_sample_message) + depth * sizeof(vp_raw_frame);
        vp_sample_message *sample = slot < 0 ? NULL : vp_ring_reserve(&reader.ring, size);
        if (!sample || number % 1000 == 0)
            sched_yield();
        if (sample) {
            sample->tid = (uintptr_t)own;
            sample->depth = depth;
            for (uint32_t i = 0; i < depth; i++)
                sample->frames[i] = number + i;
            sample->step = number++;
            vp_ring_commit(sample, size, VP_MESSAGE_SAMPLE);
        }
        if (slot >= 0)
            vp_read_section_release(slot);
    }
    atomic_fetch_sub(&running, 1);
    return NULL;
}

static bool receive(void *context, unsigned kind, void *message, size_t size) {
    const vp_sample_message *sample = message;
    (void)context;
    assert_int_equal(kind, VP_MESSAGE_SAMPLE);
    assert_int_equal(size, sizeof *sample + sample->depth * sizeof(vp_raw_frame));
    assert_in_range(sample->tid, 0, THREADS - 1);
    assert_int_equal(sample->step, received[sample->tid]++);
    assert_int_equal(sample->depth, sample->step % 17);
    for (uint32_t i = 0; i < sample->depth; i++)
        assert_int_equal(sample->frames[i], sample->step + i);
    return true;
}

static size_t drain(void) {
    return vp_ring_drain(&reader, &(vp_ring_receiver){receive, .copy = copy}, false);
}

static void every_message_arrives_whole_once_and_in_order(void **state) {
    (void)state;
    vp_read_sections_open();
    start_threads(send_numbers);
    for (unsigned round = 0; atomic_load(&running); round++) {
        drain();
        if (round % 16 == 0) {
            vp_read_sections_close();
            drain();
            assert_int_equal(drain(), 0);
            vp_read_sections_open();
        }
        sched_yield();
    }
    join_threads();
    drain();
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(received[i], ROUNDS);
    assert_false(reader.is_damaged);
}

/* More objects than one set holds, all of which fall into it. */
enum { OBJECTS = 2 * VP_CACHE_WAYS };
static uintptr_t objects[OBJECTS];
static vp_code_cache cache;
static atomic_uint codes_made, releases[THREADS * ROUNDS + 1];

static void *churn_codes(void *own) {
    uint64_t seed = (uintptr_t)own * ROUNDS;
    for (int round = 0; round < ROUNDS; round++) {
        uintptr_t object = objects[random_below(&seed, OBJECTS)];
        releases[vp_code_cache_find(&cache, object)
                     ? vp_code_cache_remove(&cache, object)
                     : vp_code_cache_put(&cache, object, ++codes_made)]++;
    }
    return NULL;
}

static void the_cache_gives_each_code_back_once(void **state) {
    (void)state;
    for (uintptr_t object = 16, count = 0; count < OBJECTS; object += 16)
        if (vp_hash(object) % VP_CACHE_SETS == 0)
            objects[count++] = object;
    start_threads(churn_codes);
    join_threads();
    for (size_t i = 0; i < OBJECTS; i++)
        for (vmprof_code code; (code = vp_code_cache_remove(&cache, objects[i]));)
            releases[code]++;
    assert_true(codes_made > ROUNDS);
    for (vmprof_code code = 1; code <= codes_made; code++)
        assert_int_equal(releases[code], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_message_arrives_whole_once_and_in_order),
        cmocka_unit_test(the_cache_gives_each_code_back_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
