/* A recorded process can write anything to the memory that it shares with its collector. Here this
 * process plays it. VMPROF_FUZZ_ROUNDS makes the pass longer. */
#include "mutating.h"
#include "testing.h"

#include <unistd.h>

#include "collector/linux/remote_target.h"
#include "formats/formats.h"
#include "platform/system.h"
#include "recorder/linux/announce.h"

enum { SOUND_SAMPLES = 20 };
static const vp_shared_capacity CAPACITY = {8, 1 << 15};
static vp_remote_context context;
static vp_buffer file;

static bool append(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    (void)output, (void)error;
    vp_buffer_add(&file, bytes, size);
    return true;
}

static vp_shared join(uint32_t parent_pid) {
    vp_shared shared = vp_shared_at(vp_pages_map(vp_shared_size(CAPACITY)), CAPACITY);
    vp_remote remote;
    vp_remote_open(&remote, (uint32_t)getpid(), -1);
    *shared.header = (vp_shared_header){remote.pid, parent_pid, vp_monotonic_ns()};
    assert_non_null(
        vp_collector_add(context.collector, vp_recorded_target_new(&context, remote, shared)));
    return shared;
}

/* Half of the values are small, or few messages would get past their first check. */
static void damage(uint8_t *bytes, size_t size, uint64_t *seed) {
    uint64_t value =
        random_below(seed, 2) ? random_below(seed, 64) : random_below(seed, UINT64_MAX);
    size_t place = random_below(seed, size / 4) * 4;
    size_t width = (size_t)4 << random_below(seed, 2);
    memcpy(bytes + place, &value, VP_MIN(size - place, width));
}

/* With a seed, it is damaged and yet has the right checksum. */
static void send(const vp_shared *to, vp_message_kind kind, void *message, size_t size,
                 uint64_t *seed) {
    for (uint64_t count = seed ? random_below(seed, 3) : 0; count; count--)
        damage(message, size, seed);
    vp_send(&to->ring, kind, message, size);
}

static void send_sample(const vp_shared *to, vp_state state, uint64_t *seed) {
    size_t size = sizeof(vp_sample_message) + 2 * sizeof(vp_raw_frame);
    vp_sample_message *sample = malloc(size);
    *sample = (vp_sample_message){.time_ns = vp_monotonic_ns(),
                                  .weight_ns = VP_MILLISECOND,
                                  .tid = vp_thread_id(),
                                  .labels = 1,
                                  .state = (uint16_t)state,
                                  .depth = 2};
    sample->frames[0] = vp_raw(VP_RAW_NATIVE, 1, 0x30000);
    sample->frames[1] = vp_raw((vp_raw_kind)1, VP_FIRST_DESCRIBED_CODE, 2);
    send(to, VP_MESSAGE_SAMPLE, sample, size, seed);
    free(sample);
}

static void send_heap(const vp_shared *to, uint64_t *seed) {
    for (int i = 0; i < 24; i++) {
        vp_block_message block = {.time_ns = vp_monotonic_ns(),
                                  .tid = vp_thread_id(),
                                  .address = random_below(seed, 16) << 18,
                                  .size = (1 + random_below(seed, 6)) << 17,
                                  .interval = VP_HEAP_INTERVAL << random_below(seed, 3),
                                  .kind = (uint32_t)random_below(seed, VP_BLOCK_KINDS),
                                  .module = 1};
        vp_heap_event_message event = {.time_ns = block.time_ns,
                                       .address = random_below(seed, 16) << 18,
                                       .size = block.size,
                                       .resident_bytes = block.size};
        send(to, VP_MESSAGE_BLOCK, &block, sizeof block, seed);
        send(to, VP_MESSAGE_FREE + (int)random_below(seed, 3), &event, sizeof event, seed);
        vp_send_bytes(&to->ring, VP_MESSAGE_HOLDER, block.address, "module", 6);
    }
}

static void send_each_kind(const vp_shared *to, uint64_t *seed) {
    static const char CODE[] = "\1\2\3\4name\0file.py\0python\0python", LABELS[] = "key\0value";
    void *words = calloc(1, 512);
    vp_place place;
    assert_true(vp_modules_find((uintptr_t)send_each_kind, &place));
    ((vp_module_message *)words)->number = 1;
    ((vp_module_message *)words)->mapping = *vp_mappings_get(&vp_own_mappings, place.module);
    send(to, VP_MESSAGE_MODULE, words, sizeof(vp_module_message) + 8, seed);
    *(vp_code_message *)words =
        (vp_code_message){.code = VP_FIRST_DESCRIBED_CODE, .line_table_size = 4};
    memcpy(((vp_code_message *)words)->bytes, CODE, sizeof CODE);
    send(to, VP_MESSAGE_CODE, words, sizeof(vp_code_message) + sizeof CODE, seed);
    send(to, VP_MESSAGE_THREAD, &(vp_thread_message){.tid = vp_thread_id(), .watched = true},
         sizeof(vp_thread_message), seed);
    for (vp_message_kind kind = VP_MESSAGE_CODE_GONE; kind <= VP_MESSAGE_SPAWNED; kind++) {
        *(vp_bytes_message *)words = (vp_bytes_message){.number = 1, .size = sizeof LABELS};
        memcpy(((vp_bytes_message *)words)->bytes, LABELS, sizeof LABELS);
        send(to, kind, words, 128, seed);
        send_sample(to, (vp_state)random_below(seed, VP_STATES), seed);
    }
    free(words);
    send_heap(to, seed);
}

static void run_round(uint64_t seed) {
    enum { SOUND = 1, DAMAGED };
    vp_error error;
    file.size = 0;
    context.collector =
        vp_collector_new(&(vp_settings){0.001, VMPROF_HEAP}, &context.clock, &(vp_output){append});
    vp_shared sound = join(SOUND), damaged = join(DAMAGED);
    for (int pass = 0; pass < 2; pass++) {
        send_each_kind(&damaged, &seed);
        for (uint64_t count = seed % 2 * 8; count; count--)
            damage((uint8_t *)damaged.header, sizeof *damaged.header + 4096, &seed);
        atomic_store(&damaged.header->closed, 0);
        for (int i = 0; i < SOUND_SAMPLES / 2; i++)
            send_sample(&sound, VP_STATE_RUNNING, NULL);
        vp_collector_flush(context.collector);
    }
    assert_true(vp_collector_close(context.collector, &error));

    vp_profile *profile = vp_profile_new();
    if (!vp_load_bytes(profile, file.bytes, file.size, &error))
        fail_msg("%s", error.message);
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        vp_id process = profile->threads.items[sample->thread].process;
        kept += profile->processes.items[process].parent_pid == SOUND &&
                sample->state == VP_STATE_RUNNING;
    }
    assert_int_equal(kept, SOUND_SAMPLES);
    vp_profile_free(profile);
}

static void a_damaged_ring_costs_no_other_process_a_sample(void **state) {
    (void)state;
    vp_modules_refresh();
    context.clock = (vp_clock_kind){"test", VP_MILLISECOND, VP_MILLISECOND};
    assert_true(vp_catalog_open(&context.catalog));
    for (uint64_t round = 0; round < fuzz_rounds() / 4; round++)
        run_round(round);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_ring_costs_no_other_process_a_sample)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
