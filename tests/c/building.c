#include "building.h"

#include <string.h>

#include "testing.h"

vp_id build_process(vp_profile *profile, uint32_t pid, const char *command, uint64_t wall_ms) {
    vp_id id = (vp_id)profile->processes.count;
    vp_process process = {pid,
                          id > 1 ? profile->processes.items[1].pid : 1,
                          command,
                          "cpython 3.14.0",
                          "perf",
                          TEST_START_NS,
                          VP_MILLISECOND,
                          VP_MILLISECOND,
                          VP_PROCESS_NATIVE | VP_PROCESS_WAITS};
    vp_status status = {id, TEST_START_NS + wall_ms * VP_MILLISECOND, .ending = VP_ENDING_EXITED};
    assert_true(vp_array_push(&profile->processes, process));
    assert_true(vp_array_push(&profile->statuses, status));
    return id;
}

vp_id build_thread(vp_profile *profile, vp_id process, const char *name) {
    vp_id id = (vp_id)profile->threads.count;
    assert_true(vp_array_push(&profile->threads, (vp_thread){process, 1000 + id, name}));
    return id;
}

static vp_id build_frame(vp_profile *profile, char *text) {
    vp_function function = {VP_KIND_MARKER, text, ""};
    vp_frame frame = {0};
    char *place = *text == '[' ? NULL : strchr(text, ' ');
    char *line = place ? strchr(place, ':') : NULL;
    if (place)
        *place++ = 0;
    if (line) {
        *line++ = 0;
        function = (vp_function){VP_KIND_PYTHON, text, place, 1};
        frame.line = (uint32_t)strtoul(line, NULL, 10);
    } else if (place) {
        function.kind = VP_KIND_NATIVE;
        function.module = vp_profile_add_module(profile, (vp_module){place, ""});
    }
    frame.function = vp_profile_add_function(profile, function);
    return vp_profile_add_frame(profile, frame);
}

vp_id build_stack(vp_profile *profile, const char *frames) {
    vp_id stack = 0;
    while (*frames) {
        char text[256] = {0};
        size_t size = strcspn(frames, ";");
        memcpy(text, frames, VP_MIN(size, sizeof text - 1));
        stack = vp_profile_add_stack(profile, (vp_stack){stack, build_frame(profile, text)});
        frames += size + (frames[size] == ';');
    }
    return stack;
}

vp_sample *build_sample(vp_profile *profile, vp_id thread, const char *frames, vp_state state,
                        uint64_t weight_ms) {
    size_t after = profile->samples.count;
    while (after && profile->samples.items[after - 1].thread != thread)
        after--;
    uint64_t start_ns = after ? profile->samples.items[after - 1].time_ns : TEST_START_NS;
    uint64_t weight_ns = weight_ms * VP_MILLISECOND;
    vp_sample sample = {start_ns + weight_ns, weight_ns, thread, build_stack(profile, frames),
                        .state = state};
    assert_true(vp_array_push(&profile->samples, sample));
    if (state == VP_STATE_RUNNING)
        profile->statuses.items[profile->threads.items[thread].process].os_cpu_ns += weight_ns;
    return &profile->samples.items[profile->samples.count - 1];
}

static vp_heap_amount amount_of(int64_t mebibytes) {
    return (vp_heap_amount){mebibytes * (1 << 20), mebibytes * 1024, mebibytes * 1024 * 512};
}

vp_heap_change *build_heap_change(vp_profile *profile, vp_id thread, const char *frames,
                                  uint64_t at_ms, int64_t allocated, int64_t held) {
    vp_heap_change change = {TEST_START_NS + at_ms * VP_MILLISECOND, thread,
                             build_stack(profile, frames), .allocated = amount_of(allocated),
                             .held = amount_of(held)};
    vp_status *status = &profile->statuses.items[profile->threads.items[thread].process];
    status->heap.interval_bytes = 512 << 10;
    status->heap.began_ns = TEST_START_NS;
    assert_true(vp_array_push(&profile->heap_changes, change));
    return &profile->heap_changes.items[profile->heap_changes.count - 1];
}

static bool collect(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    collected_output *self = (collected_output *)output;
    vp_buffer_add(&self->bytes, bytes, size);
    self->writes++;
    vp_buffer_text(&self->bytes); /* readers need the NUL */
    return !self->bytes.failed || vp_fail_memory(error);
}

collected_output collect_output(void) {
    return (collected_output){{collect}};
}
