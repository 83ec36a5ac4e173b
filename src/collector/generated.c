#include "collector/generated.h"

#include "collector/collector.h"
#include "platform/system.h"

/* No VM registers so many codes that it reaches these numbers. */
enum { FIRST_CODE = VP_FIRST_DESCRIBED_CODE / 2 };
/* Each address that waits for a name is a frame of its own in the file. */
enum { MOST_UNNAMED = 1 << 15 };

vp_raw_frame vp_generated_name(vp_tracked_process *process, uint64_t address,
                               vp_perf_moment moment) {
    vp_target *target = process->target;
    vp_raw_frame nameless = vp_raw(VP_RAW_NATIVE, 0, VP_MARK_GENERATED);
    vp_perf_symbol symbol;
    if (!target->methods->find_generated)
        return nameless;
    vp_perf_answer answer = target->methods->find_generated(target, address, moment, &symbol);
    if (answer == VP_PERF_FOUND) {
        vmprof_code code = FIRST_CODE + symbol.number;
        if (!vp_map_get(&process->codes.described, code))
            vp_codes_add(
                &process->codes, code,
                (vmprof_code_info){VP_KIND_JIT, symbol.name, symbol.file, symbol.first_line, ""},
                NULL);
        /* Walks get the unwind tables of new code only at a pass. */
        if (symbol.block->table_size)
            process->interesting_ns = VP_MAX(process->interesting_ns, symbol.block->latest_ns);
        return vp_raw(VP_RAW_JIT, code, symbol.line);
    }
    /* The more often that a map is read, the better we know when each line of it began to hold. */
    if (answer == VP_PERF_AMBIGUOUS)
        process->interesting_ns = vp_monotonic_ns() + VP_SECOND;
    vp_map *unnamed = &process->unnamed_code;
    bool waits = answer == VP_PERF_MISSING &&
                 (vp_map_get(unnamed, address) ||
                  (unnamed->count < MOST_UNNAMED && vp_map_put(unnamed, address, moment.time_ns)));
    return waits ? vp_raw_address(address) : nameless;
}

void vp_generated_finish(vp_tracked_process *process) {
    vp_target *target = process->target;
    vp_frames *frames = &process->collector->stream.stacks.frames;
    vp_perf_symbol symbol;
    if (!process->unnamed_code.count || !process->output.id)
        return;
    frames->process = process;
    /* Asking about the present has the target read the rest of its files. */
    target->methods->find_generated(target, 0, (vp_perf_moment){vp_monotonic_ns()}, &symbol);
    for (size_t i = 0; i < process->unnamed_code.capacity; i++) {
        vp_map_entry sampled = process->unnamed_code.entries[i];
        if (sampled.value &&
            target->methods->find_generated(target, sampled.key,
                                            (vp_perf_moment){sampled.value, .takes_later = true},
                                            &symbol) == VP_PERF_FOUND)
            vp_frames_name_address(frames, sampled.key, &symbol);
    }
}
