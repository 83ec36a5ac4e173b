#include "collector/steps.h"

#include <inttypes.h>
#include <stdio.h>

#include "collector/stream.h"
#include "profile/stalls.h"

/* The step may go on for long after this is written, so its length is left to the reader. */
static vp_id add_label(vp_tracked_process *process, vmprof_labels labels, uint64_t step,
                       uint64_t known_ns) {
    char value[48];
    snprintf(value, sizeof value, "%c%" PRIu64 "%s", VP_STEP_SIGN, step,
             known_ns < VP_LONG_STEP_NS ? " " VP_BRIEF_STALL : "");
    return vp_stream_labels(process, labels, &(vp_label){VP_LABEL_LOOP_BLOCKED, value});
}

void vp_step_release(vp_tracked_process *process, vp_tracked_thread *thread) {
    vp_steps *step = &thread->step;
    vp_id labelled = 0;
    for (size_t i = 0; i < step->held.count; i++) {
        vp_held_sample *held = &step->held.items[i];
        if (step->cpu_ns >= VP_LONG_STEP_NS || step->number == step->slept_number) {
            if (!i || held->labels != held[-1].labels)
                labelled = add_label(process, held->labels, step->number, step->cpu_ns);
            held->sample.labels = labelled;
        }
        vp_stream_sample(process, thread, held->sample);
    }
    vp_array_free(&step->held);
}

static void hold(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample sample,
                 vmprof_labels labels) {
    if (!vp_array_push(&thread->step.held, (vp_held_sample){sample, labels}))
        vp_stream_sample(process, thread, sample);
}

void vp_step_ran(vp_tracked_process *process, vp_tracked_thread *thread,
                 const vp_sample_message *message, vp_sample sample) {
    vp_steps *step = &thread->step;
    /* The first sample's weight may have been spent before the step began. */
    if (message->step == step->number) {
        step->cpu_ns += sample.weight_ns;
    } else {
        vp_step_release(process, thread);
        step->number = message->step;
        step->cpu_ns = 0;
    }
    thread->labels = sample.labels;
    if (message->step)
        hold(process, thread, sample, message->labels);
    else
        vp_stream_sample(process, thread, sample);
}

void vp_step_delayed(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample sample) {
    const vp_steps *step = &thread->step;
    if (step->held.count)
        hold(process, thread, sample, step->held.items[step->held.count - 1].labels);
    else
        vp_stream_sample(process, thread, sample);
}

void vp_step_slept(vp_tracked_thread *thread, const vp_sample_message *message) {
    vp_steps *step = &thread->step;
    uint64_t number = message->state == VP_STATE_GIL ? 0 : message->step;
    if (number != step->asleep_number)
        step->asleep_since_ns = step->asleep_until_ns = thread->seen_ns;
    step->asleep_number = number;
    step->slept_number = number ? number : step->slept_number;
    step->asleep_labels = message->labels;
}

void vp_step_write_wait(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample wait) {
    const vp_steps *step = &thread->step;
    if (step->asleep_number)
        wait.labels = add_label(process, step->asleep_labels, step->asleep_number,
                                step->asleep_until_ns - step->asleep_since_ns);
    vp_stream_sample(process, thread, wait);
}

void vp_step_write_timed_wait(vp_tracked_process *process, vp_tracked_thread *thread,
                              const vp_sample_message *message, vp_sample wait) {
    if (message->step && wait.state != VP_STATE_GIL) {
        thread->step.slept_number = message->step;
        wait.labels = add_label(process, message->labels, message->step,
                                message->time_ns - message->began_ns);
    }
    vp_stream_sample(process, thread, wait);
}
