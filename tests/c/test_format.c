#include "testing.h"

#include <string.h>
#include <zlib.h>

#include "building.h"
#include "formats/vmprof/layout.h"
#include "formats/vmprof/vmprof.h"
#include "profile/filter.h"
#include "report/summary.h"
#include "synthetic.h"

static vp_profile *example(uint64_t seed, uint64_t samples) {
    return synthetic_profile((synthetic_shape){seed, samples, (uint32_t)samples / 10, 70, 3, 5,
                                               .waits = true, .hostile = true});
}

/* Sends a profile as a recorder does, with a flush after every few records. */
static struct {
    const vp_sink_methods *real;
    vp_sink_methods methods;
    unsigned count, interval;
} flushing;

static void flush_at_times(vp_sink *sink) {
    if (++flushing.count % flushing.interval == 0)
        flushing.real->flush(sink);
}

#define THEN_FLUSH(kind)                                                                           \
    static void flushing_##kind(vp_sink *sink, const vp_##kind *record) {                          \
        flushing.real->kind(sink, record);                                                         \
        flush_at_times(sink);                                                                      \
    }
THEN_FLUSH(function)
THEN_FLUSH(stack)
THEN_FLUSH(sample)

static vp_buffer encode(const vp_profile *profile, unsigned interval) {
    collected_output output = collect_output();
    vp_sink *writer = vp_vmprof_writer(&output.output);
    flushing.methods = *(flushing.real = writer->methods);
    flushing.methods.function = flushing_function;
    flushing.methods.stack = flushing_stack;
    flushing.methods.sample = flushing_sample;
    flushing.count = 0;
    flushing.interval = interval;
    writer->methods = &flushing.methods;
    vp_error error;
    assert_true(vp_profile_write(profile, writer, &error));
    return output.bytes;
}

static vp_profile *decode(const uint8_t *bytes, size_t size) {
    vp_profile *profile = vp_profile_new();
    vp_sink *sink = vp_profile_sink(profile);
    vp_error error;
    assert_true(vp_vmprof_read(bytes, size, sink, &error));
    assert_true(sink->methods->close(sink, &error));
    return profile;
}

static vp_trust trust_in(const vp_profile *profile) {
    vp_summary *summary = vp_summarise(profile, (vp_summary_options){0});
    vp_trust trust = summary->trust;
    vp_summary_free(summary);
    return trust;
}

static size_t chunk_size(const uint8_t *chunk) {
    const uint8_t *size = chunk + VP_AT_STORED;
    return VP_CHUNK_HEADER + (size_t)(size[0] | size[1] << 8 | size[2] << 16);
}

static void seal(uint8_t *chunk) {
    uLong sum = crc32(0, chunk + VP_AT_KIND, (uInt)chunk_size(chunk) - VP_AT_KIND);
    for (int i = 0; i < 4; i++)
        chunk[VP_AT_CHECKSUM + i] = (uint8_t)(sum >> 8 * i);
}

static uint64_t total_ns(const vp_profile *profile) {
    uint64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile->samples.items[i].weight_ns;
    return total;
}

#define ASSERT_SAME_BYTES(a, b, table)                                                             \
    assert_int_equal((a)->table.count, (b)->table.count);                                          \
    assert_memory_equal((a)->table.items, (b)->table.items,                                        \
                        (a)->table.count * sizeof *(a)->table.items)

static void assert_same(const vp_profile *a, const vp_profile *b) {
    ASSERT_SAME_BYTES(a, b, samples);
    ASSERT_SAME_BYTES(a, b, stacks);
    ASSERT_SAME_BYTES(a, b, frames);
    assert_int_equal(a->functions.count, b->functions.count);
    for (size_t i = 1; i < a->functions.count; i++) {
        vp_function first = a->functions.items[i], second = b->functions.items[i];
        assert_string_equal(first.file, second.file);
        assert_true(first.source_hash == second.source_hash && first.module == second.module);
    }
    /* The JSON holds every name, label, status and memory figure. */
    vp_buffer json[2] = {{0}};
    for (int i = 0; i < 2; i++) {
        vp_summary *summary = vp_summarise(i ? a : b, (vp_summary_options){.wall = true});
        vp_summary_add_json(summary, 0, &json[i]);
        vp_summary_free(summary);
    }
    assert_string_equal(vp_buffer_text(&json[0]), vp_buffer_text(&json[1]));
    vp_buffer_free(&json[0]);
    vp_buffer_free(&json[1]);
}

static void reading_gives_back_what_was_written(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= 12; seed++) {
        vp_profile *profile = example(seed, seed == 12 ? 40000 : seed * 150);
        profile->frames.items[3].address = UINT32_MAX;
        profile->frames.items[4].flags = VP_FRAME_JIT;
        profile->functions.items[2].source_hash = UINT64_MAX;
        profile->statuses.items[2] =
            (vp_status){2, 5, 6, 7, {1, 2, 3, 4, 5}, 8, VP_ENDING_EXITED, -1, true};
        vp_buffer file = encode(profile, seed * seed * seed * seed * seed);
        vp_profile *copy = decode(file.bytes, file.size);
        assert_same(profile, copy);
        vp_buffer_free(&file);
        vp_profile_free(copy);
        vp_profile_free(profile);
    }
}

static void the_heap_is_read_back_and_can_be_cut_to_a_range(void **state) {
    (void)state;
    vp_profile *profile = synthetic_profile((synthetic_shape){1, 1000, 20, 1, 1, 2, .heap = true});
    profile->statuses.items[1].heap.dropped_frees = 3;
    vp_buffer file = encode(profile, 7);
    vp_profile *copy = decode(file.bytes, file.size);
    ASSERT_SAME_BYTES(profile, copy, heap_changes);
    assert_memory_equal(&profile->statuses.items[1].heap, &copy->statuses.items[1].heap,
                        sizeof(vp_heap_status));
    assert_string_equal(copy->heap_holders.items[0].path, profile->heap_holders.items[0].path);

    vp_error error;
    vp_rule rules[] = {{VP_RULE_FROM, "0.425"}, {VP_RULE_TO, "0.475"}};
    vp_profile *part = vp_profile_filter(copy, rules, 2, &error);
    int64_t held = 0, allocated = 0;
    for (size_t i = 0; i < part->heap_changes.count; i++) {
        held += part->heap_changes.items[i].held.bytes;
        allocated += part->heap_changes.items[i].allocated.bytes;
    }
    assert_int_equal(held >> 20, 300 + 47);
    assert_int_equal(allocated >> 20, 5 * 51);
    assert_int_equal(part->heap_holders.count, 0);
    vp_buffer_free(&file);
    vp_profile_free(part);
    vp_profile_free(copy);
    vp_profile_free(profile);
}

static void rounding_keeps_totals(void **state) {
    (void)state;
    vp_profile *profile = synthetic_profile((synthetic_shape){1, 5000, 10});
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].weight_ns = 1400;
    vp_buffer file = encode(profile, 7);
    vp_profile *copy = decode(file.bytes, file.size);
    assert_int_equal(total_ns(copy), 5000 * 1400);
    vp_buffer_free(&file);
    vp_profile_free(copy);
    vp_profile_free(profile);
}

static void a_file_cut_anywhere_reads_up_to_the_cut(void **state) {
    (void)state;
    vp_profile *profile = synthetic_profile((synthetic_shape){3, 120, 12, 2, 2, 2, true});
    vp_buffer file = encode(profile, 25);
    size_t samples = 0;
    for (size_t size = 0; size <= file.size; size++) {
        uint8_t *alone = memcpy(malloc(size + !size), file.bytes, size);
        vp_profile *part = decode(alone, size);
        assert_int_equal(trust_in(part).complete, size == file.size);
        assert_true(part->samples.count >= samples && part->samples.count <= samples + 25);
        samples = part->samples.count;
        if (samples)
            assert_memory_equal(part->samples.items, profile->samples.items,
                                samples * sizeof(vp_sample));
        vp_profile_free(part);
        free(alone);
    }
    assert_int_equal(samples, 120);
    vp_buffer_free(&file);
    vp_profile_free(profile);
}

static uint64_t digest_of_stack(const vp_profile *profile, vp_id stack) {
    uint64_t digest = 0;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        vp_id frame = profile->stacks.items[stack].frame;
        const vp_function *function = vp_frame_function(profile, frame);
        digest = vp_hash(digest + vp_hash_bytes(function->name, strlen(function->name))) +
                 vp_hash_bytes(function->file, strlen(function->file)) +
                 profile->frames.items[frame].line;
    }
    return digest;
}

static void a_torn_chunk_costs_only_what_needed_it(void **state) {
    (void)state;
    vp_profile *profile = example(4, 600);
    vp_buffer file = encode(profile, 20);
    size_t with_losses = 0;
    for (size_t at = 0; at < file.size; at += chunk_size(file.bytes + at)) {
        size_t size = chunk_size(file.bytes + at);
        vp_buffer torn = {0};
        vp_buffer_add(&torn, file.bytes, at + size / 2);
        vp_buffer_add(&torn, file.bytes + at + size, file.size - at - size);
        vp_profile *rest = decode(torn.bytes, torn.size);
        vp_trust trust = trust_in(rest);
        assert_false(trust.complete);
        assert_in_range(rest->samples.count + trust.lost_by_reason[VP_LOST_DAMAGED], 580, 600);
        with_losses += trust.lost > 0;
        /* No sample that survives has changed. */
        const vp_sample *original = profile->samples.items, *end = original + 600;
        for (size_t i = 0; i < rest->samples.count; i++, original++) {
            const vp_sample *sample = &rest->samples.items[i];
            while (original < end && (original->time_ns != sample->time_ns ||
                                      digest_of_stack(profile, original->stack) !=
                                          digest_of_stack(rest, sample->stack)))
                original++;
            assert_true(original < end);
        }
        vp_profile_free(rest);
        vp_buffer_free(&torn);
    }
    assert_true(with_losses > 3);
    vp_buffer_free(&file);
    vp_profile_free(profile);
}

static void streams_may_interleave_and_repeat(void **state) {
    (void)state;
    vp_profile *profiles[] = {example(5, 500), example(6, 800)};
    vp_buffer files[] = {encode(profiles[0], 30), encode(profiles[1], 30)}, mixed = {0};
    for (int copy = 0; copy < 2; copy++) {
        uint64_t seed = (uint64_t)copy << 32;
        for (size_t at[2] = {0}; at[0] < files[0].size || at[1] < files[1].size;) {
            uint64_t i = random_below(&seed, 2);
            size_t size = at[i] < files[i].size ? chunk_size(files[i].bytes + at[i]) : 0;
            vp_buffer_add(&mixed, files[i].bytes + at[i], size);
            at[i] += size;
        }
    }
    vp_profile *merged = decode(mixed.bytes, mixed.size);
    assert_true(trust_in(merged).complete);
    assert_int_equal(total_ns(merged), 2 * (total_ns(profiles[0]) + total_ns(profiles[1])));
    assert_true(merged->stacks.count < profiles[0]->stacks.count + profiles[1]->stacks.count);
    for (int i = 0; i < 2; i++) {
        vp_buffer_free(&files[i]);
        vp_profile_free(profiles[i]);
    }
    vp_buffer_free(&mixed);
    vp_profile_free(merged);
}

static void a_growing_file_reads_in_any_pieces(void **state) {
    (void)state;
    vp_profile *profile = example(7, 900), *copy = vp_profile_new();
    vp_buffer file = encode(profile, 40);
    vp_sink *sink = vp_profile_sink(copy);
    vp_vmprof_reader *reader = vp_vmprof_reader_new(sink);
    vp_error error;
    uint64_t seed = 0;
    for (size_t done = 0, written = 0, used; done < file.size; done += used) {
        written += random_below(&seed, 40);
        assert_true(vp_vmprof_reader_feed(reader, file.bytes + done,
                                          VP_MIN(written, file.size) - done, &used, &error));
    }
    vp_vmprof_reader_free(reader);
    assert_true(sink->methods->close(sink, &error));
    assert_same(profile, copy);
    vp_buffer_free(&file);
    vp_profile_free(copy);
    vp_profile_free(profile);
}

static void unknown_chunks_are_skipped_and_newer_versions_refused(void **state) {
    (void)state;
    vp_profile *profile = example(8, 100);
    vp_buffer file = encode(profile, 1000);
    uint8_t extra[VP_CHUNK_HEADER + 5] = VP_CHUNK_MAGIC "\1";
    extra[VP_AT_KIND] = 99;
    extra[VP_AT_STORED] = 5;
    seal(extra);
    vp_buffer_add(&file, extra, sizeof extra);
    vp_profile *copy = decode(file.bytes, file.size);
    assert_same(profile, copy);

    file.bytes[file.size - sizeof extra + VP_AT_VERSION] = 200;
    vp_error error;
    assert_false(vp_load_bytes(copy, file.bytes, file.size, &error));
    assert_non_null(strstr(error.message, "newer vmprof, in version 200"));
    vp_buffer_free(&file);
    vp_profile_free(copy);
    vp_profile_free(profile);
}

static void a_steady_loop_takes_under_12_bytes_a_sample_at_99_hz(void **state) {
    (void)state;
    vp_profile *profile = synthetic_profile((synthetic_shape){10, 0, 6});
    collected_output output = collect_output();
    vp_sink *writer = vp_vmprof_writer(&output.output);
    vp_profile_replay(profile, writer);
    uint64_t seed = 0, now = TEST_START_NS;
    for (int i = 1; i <= 2000; i++) {
        uint64_t weight = 10 * VP_MILLISECOND + random_below(&seed, 200000);
        now += weight + random_below(&seed, 100000);
        writer->methods->sample(writer,
                                &(vp_sample){now, weight, 1, 1 + (vp_id)random_below(&seed, 12)});
        if (i % 20)
            continue;
        writer->methods->status(writer, &(vp_status){1, now, now - TEST_START_NS, now % 99999999});
        writer->methods->memory(writer, &(vp_memory_use){1, now, 40 << 20});
        writer->methods->flush(writer);
    }
    assert_int_equal(output.writes, 100);
    assert_in_range(output.bytes.size, 2000, 2000 * 12);
    vp_error error;
    assert_true(writer->methods->close(writer, &error));
    vp_buffer_free(&output.bytes);
    vp_profile_free(profile);
}

static void an_exit_goes_to_the_last_process_of_its_pid(void **state) {
    (void)state;
    vp_profile *profile = vp_profile_new();
    vp_sink *sink = vp_profile_sink(profile);
    sink->methods->exit(sink, &(vp_exit){7, 250, VP_ENDING_KILLED, 9});
    sink->methods->exit(sink, &(vp_exit){7, 350, VP_ENDING_KILLED, 2});
    sink->methods->exit(sink, &(vp_exit){8, 999, VP_ENDING_KILLED, 9});
    for (uint64_t start = 100; start <= 300; start += 100)
        sink->methods->process(sink, &(vp_process){7, 1, "", "", "", start});
    sink->methods->status(sink, &(vp_status){1, 190, .ending = VP_ENDING_EXEC});
    sink->methods->status(sink, &(vp_status){2, 220});
    sink->methods->status(sink, &(vp_status){3, 320, .ending = VP_ENDING_EXITED});
    vp_error error;
    assert_true(sink->methods->close(sink, &error));
    const vp_status *statuses = profile->statuses.items;
    assert_int_equal(statuses[1].ending, VP_ENDING_EXEC);
    assert_true(statuses[2].ending == VP_ENDING_KILLED && statuses[2].code == 9 &&
                statuses[2].cut_off);
    assert_true(statuses[3].ending == VP_ENDING_STOPPED && !statuses[3].cut_off);
    vp_profile_free(profile);
}

static void the_model_refuses_numbers_that_were_never_defined(void **state) {
    (void)state;
    vp_profile *profile = vp_profile_new();
    vp_sink *sink = vp_profile_sink(profile);
    sink->methods->function(sink, &(vp_function){"", "", ""});
    sink->methods->frame(sink, &(vp_frame){1});
    sink->methods->stack(sink, &(vp_stack){1, 1});
    vp_error error;
    assert_false(sink->methods->close(sink, &error));
    assert_non_null(strstr(error.message, "never defined"));
    vp_profile_free(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_gives_back_what_was_written),
        cmocka_unit_test(the_heap_is_read_back_and_can_be_cut_to_a_range),
        cmocka_unit_test(rounding_keeps_totals),
        cmocka_unit_test(a_file_cut_anywhere_reads_up_to_the_cut),
        cmocka_unit_test(a_torn_chunk_costs_only_what_needed_it),
        cmocka_unit_test(streams_may_interleave_and_repeat),
        cmocka_unit_test(a_growing_file_reads_in_any_pieces),
        cmocka_unit_test(unknown_chunks_are_skipped_and_newer_versions_refused),
        cmocka_unit_test(a_steady_loop_takes_under_12_bytes_a_sample_at_99_hz),
        cmocka_unit_test(an_exit_goes_to_the_last_process_of_its_pid),
        cmocka_unit_test(the_model_refuses_numbers_that_were_never_defined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
