#include "collector/short_lives.h"

#include "collector/collector.h"
#include "platform/system.h"

/* A thread that runs for longer than this begins to correct itself. */
#define SHORT_NS ((int64_t)(24 * VP_MILLISECOND))
/* The pool is paid out over so much of their time, which is long enough to average out chance. */
#define SPREAD_NS ((int64_t)(200 * VP_MILLISECOND))

static int64_t pool(vp_tracked_process *process, uint64_t used_ns, int64_t sampled_ns) {
    vp_collector *collector = process->collector;
    if (!process->target->clock.is_fair || used_ns > (uint64_t)SHORT_NS)
        return 0;
    int64_t short_by_ns = (int64_t)used_ns - sampled_ns;
    collector->short_lives_ns = VP_MIN(collector->short_lives_ns + short_by_ns, 4 * SPREAD_NS);
    return short_by_ns;
}

void vp_short_lives_add_thread(vp_tracked_process *process, const vp_tracked_thread *thread,
                               uint64_t cpu_ns) {
    process->pooled_ns += pool(process, cpu_ns - thread->first_cpu_ns, (int64_t)thread->sampled_ns);
}

void vp_short_lives_add_process(vp_tracked_process *process) {
    const vp_process_output *output = &process->output;
    if (output->id || atomic_load(&process->target->shared.header->ending) != VP_ENDING_EXEC)
        pool(process, process->cpu_ns - output->start_cpu_ns,
             (int64_t)output->sampled_ns + process->pooled_ns);
}

uint64_t vp_short_lives_weigh(vp_tracked_process *process, vp_tracked_thread *thread,
                              vp_sample sample) {
    vp_collector *collector = process->collector;
    uint64_t weight_ns = sample.weight_ns;
    if (!collector->short_lives_ns || thread->sampled_ns >= (uint64_t)SHORT_NS ||
        weight_ns > (uint64_t)SPREAD_NS)
        return weight_ns;
    int64_t extra_ns =
        VP_MAX(collector->short_lives_ns, -SPREAD_NS / 2) * (int64_t)weight_ns / SPREAD_NS;
    collector->short_lives_ns -= extra_ns;
    vp_stream *stream = &collector->stream;
    sample.thread = vp_stream_thread(process, thread);
    sample.time_ns += stream->unix_offset_ns;
    stream->short_lives[stream->short_life_count++ % VP_COUNT(stream->short_lives)] = sample;
    return weight_ns + (uint64_t)extra_ns;
}

void vp_short_lives_settle(vp_collector *collector) {
    vp_stream *stream = &collector->stream;
    size_t count = VP_COUNT(stream->short_lives);
    /* Fewer samples could be of threads that only began, and then lived long. */
    if (collector->short_lives_ns < 2 * SHORT_NS || stream->short_life_count < count)
        return;
    for (size_t i = 0; i < count; i++) {
        vp_sample sample = stream->short_lives[i];
        sample.weight_ns = (uint64_t)collector->short_lives_ns / count;
        stream->sink->methods->sample(stream->sink, &sample);
    }
    collector->short_lives_ns = 0;
}
