#include "profile/profile.h"

#include "base/progress.h"

void vp_profile_replay(const vp_profile *profile, vp_sink *sink) {
    const vp_sink_methods *send = sink->methods;
    for (size_t i = 1; i < profile->processes.count; i++)
        send->process(sink, &profile->processes.items[i]);
    for (size_t i = 1; i < profile->threads.count; i++)
        send->thread(sink, &profile->threads.items[i]);
    for (size_t i = 1; i < profile->modules.count; i++)
        send->module(sink, &profile->modules.items[i]);
    for (size_t i = 1; i < profile->functions.count; i++)
        send->function(sink, &profile->functions.items[i]);
    for (size_t i = 1; i < profile->frames.count; i++)
        send->frame(sink, &profile->frames.items[i]);
    for (size_t i = 1; i < profile->stacks.count; i++)
        send->stack(sink, &profile->stacks.items[i]);
    for (size_t i = 1; i < profile->label_sets.count; i++)
        send->label_set(sink, &profile->label_sets.items[i]);
    for (size_t i = 0; i < profile->notes.count; i++)
        send->note(sink, &profile->notes.items[i]);
    for (size_t i = 0; i < profile->memory.count; i++)
        send->memory(sink, &profile->memory.items[i]);
    for (size_t i = 0; i < profile->requests.count; i++)
        send->request(sink, &profile->requests.items[i]);
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (i % 65536 == 0)
            vp_progress(i, profile->samples.count);
        send->sample(sink, &profile->samples.items[i]);
    }
    for (size_t i = 0; i < profile->heap_changes.count; i++)
        send->heap_change(sink, &profile->heap_changes.items[i]);
    for (size_t i = 0; i < profile->heap_holders.count; i++)
        send->heap_holder(sink, &profile->heap_holders.items[i]);
    /* The statuses come last, so that output which is cut short never claims an orderly end. */
    for (size_t i = 1; i < profile->statuses.count; i++) {
        const vp_status *status = &profile->statuses.items[i];
        if (status->time_ns || status->ending || status->lost[VP_LOST_DAMAGED])
            send->status(sink, status);
    }
}

bool vp_profile_write(const vp_profile *profile, vp_sink *writer, vp_error *error) {
    if (!writer)
        return vp_fail_memory(error);
    vp_profile_replay(profile, writer);
    return writer->methods->close(writer, error);
}
