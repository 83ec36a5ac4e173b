/* Findings about the worker threads of libraries, and about generated code. */
#include <string.h>

#include "base/text.h"
#include "report/findings.h"

enum { IS_WORKER = 1, IS_SPINNING = 2, IS_NAMELESS = 4, IS_CUT = 8, IS_CUT_IN_JIT = 16 };

#define FEWER_THREADS "OMP_NUM_THREADS, OPENBLAS_NUM_THREADS or the library's own setting"

/* By stack, to be freed. NULL if no stack has any of the flags. */
static uint8_t *flag_stacks(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    uint8_t *flags = vp_summary_alloc(summary, profile->stacks.count, 1), any = 0;
    for (vp_id id = 1; flags && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        const vp_function *function = vp_frame_function(profile, stack.frame);
        const char *name = function->name;
        flags[id] = flags[stack.parent];
        if (flags[id] & IS_CUT && !strcmp(function->kind, VP_KIND_JIT))
            flags[id] |= IS_CUT_IN_JIT;
        if (name[0] == '[')
            flags[id] |= (!strcmp(name, VP_WORKER_MARKER) ? IS_WORKER : 0) |
                         (!strcmp(name, VP_SPINNING_MARKER) ? IS_WORKER | IS_SPINNING : 0) |
                         (!strcmp(name, VP_GENERATED_CODE) ? IS_NAMELESS : 0) |
                         (!strcmp(name, "[unknown frames]") ? IS_CUT : 0);
        any |= flags[id];
    }
    if (any)
        return flags;
    free(flags);
    return NULL;
}

static uint64_t cpu_ns_with(const vp_profile *profile, const uint8_t *flags, uint8_t flag) {
    uint64_t ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        ns += sample->state == VP_STATE_RUNNING && flags[sample->stack] & flag ? sample->weight_ns
                                                                               : 0;
    }
    return ns;
}

static void notice_spinning(vp_summary *summary, const uint8_t *flags) {
    uint64_t ns = cpu_ns_with(summary->profile, flags, IS_SPINNING);
    double share = vp_share_of(ns, summary->state_ns[VP_STATE_RUNNING]);
    /* It holds up only what has no core of its own, so it ranks below work of the same share. */
    if (share >= VP_LARGE_SHARE)
        vp_add_finding(summary, "spinning", share / 4, ns, share,
                       vp_say(summary,
                              "%s of the CPU time is worker threads that spin while they wait. Ask "
                              "for fewer, with " FEWER_THREADS ".",
                              vp_say_share(summary, share)));
}

/* The most that any process was allowed; 0 if that is unknown. */
static unsigned cpu_count(const vp_profile *profile) {
    unsigned long most = 0;
    for (size_t i = 0; i < profile->notes.count; i++)
        if (!strcmp(profile->notes.items[i].key, VP_NOTE_CPU_COUNT))
            most = VP_MAX(most, strtoul(profile->notes.items[i].value, NULL, 10));
    return (unsigned)most;
}

/* Other programs can also keep a thread from a CPU, so this looks for the stretches in which the
 * run's own threads wanted more than there were. */
static void notice_oversubscription(vp_summary *summary, const uint8_t *flags) {
    const vp_profile *profile = summary->profile;
    const uint64_t stretch_ns = VP_SECOND / 2;
    const double excess = 1.5;
    unsigned cpus = cpu_count(profile);
    vp_map wanted = {0};
    for (size_t i = 0; cpus && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        uint64_t key = sample->time_ns / stretch_ns;
        if (sample->state <= VP_STATE_RUNNABLE && sample->weight_ns)
            summary->failed |=
                !vp_map_put(&wanted, key, vp_map_get(&wanted, key) + sample->weight_ns);
    }
    uint64_t ns[VP_STATE_RUNNABLE + 1] = {0};
    double threads = 0;
    for (size_t i = 0; cpus && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (sample->state > VP_STATE_RUNNABLE || !(flags[sample->stack] & IS_WORKER))
            continue;
        double at_once = vp_share_of(vp_map_get(&wanted, sample->time_ns / stretch_ns), stretch_ns);
        if (at_once >= excess * cpus) {
            ns[sample->state] += sample->weight_ns;
            threads += at_once * (double)sample->weight_ns;
        }
    }
    vp_map_free(&wanted);
    uint64_t both_ns = ns[VP_STATE_RUNNING] + ns[VP_STATE_RUNNABLE];
    double of_cpu = vp_share_of(ns[VP_STATE_RUNNING], summary->state_ns[VP_STATE_RUNNING]);
    double share = vp_share_of(ns[VP_STATE_RUNNABLE], both_ns);
    threads /= (double)VP_MAX(both_ns, 1);
    /* If the run got under half of its cores, it was other programs that kept it waiting. */
    bool had_the_cores = (1 - share) * threads >= cpus / 2.0;
    if (of_cpu >= VP_NOTABLE_SHARE && share >= VP_LARGE_SHARE && had_the_cores)
        vp_add_finding(summary, "oversubscription", of_cpu * share, ns[VP_STATE_RUNNABLE], share,
                       vp_say(summary,
                              "About %.0f threads at once shared %s, so workers spent %s of their "
                              "time waiting for one. Ask for fewer, with " FEWER_THREADS ".",
                              threads, vp_say_count(summary, cpus, "core"),
                              vp_say_share(summary, share)));
}

static bool has_module(const vp_profile *profile, const char *start) {
    for (vp_id id = 1; id < profile->modules.count; id++)
        if (vp_starts_with(vp_base_name(profile->modules.items[id].path), start))
            return true;
    return false;
}

/* NULL for a JIT that we know of no option for. */
static const char *option_for_names(const vp_profile *profile) {
    if (has_module(profile, "libjvm.so"))
        return "java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
               "-XX:+PreserveFramePointer";
    for (vp_id id = 1; id < profile->modules.count; id++) {
        const char *file = vp_base_name(profile->modules.items[id].path);
        if (!strcmp(file, "node") || !strcmp(file, "nodejs") || vp_starts_with(file, "libnode."))
            return "node with --perf-basic-prof --interpreted-frames-native-stack";
    }
    return NULL;
}

static void notice_nameless_code(vp_summary *summary, const uint8_t *flags) {
    uint64_t ns = cpu_ns_with(summary->profile, flags, IS_NAMELESS);
    double share = vp_share_of(ns, summary->state_ns[VP_STATE_RUNNING]);
    const char *option = option_for_names(summary->profile);
    if (option && share >= VP_NOTABLE_SHARE)
        vp_add_finding(
            summary, "unnamed_code", 1 + share, ns, share,
            vp_say(summary,
                   "%s of the CPU time is in generated code that has no names. For those, run %s.",
                   vp_say_share(summary, share), option));
}

static void notice_missing_callers(vp_summary *summary, const uint8_t *flags) {
    uint64_t ns = cpu_ns_with(summary->profile, flags, IS_CUT_IN_JIT);
    double share = vp_share_of(ns, summary->state_ns[VP_STATE_RUNNING]);
    if (share >= VP_NOTABLE_SHARE && has_module(summary->profile, "libjvm.so"))
        vp_add_finding(summary, "unknown_callers", 1 + share, ns, share,
                       vp_say(summary,
                              "%s of the CPU time is in Java code whose callers are unknown. For "
                              "those, run java with -XX:+PreserveFramePointer.",
                              vp_say_share(summary, share)));
}

void vp_notice_compiled_code(vp_summary *summary) {
    uint8_t *flags = flag_stacks(summary);
    if (!flags)
        return;
    notice_spinning(summary, flags);
    notice_oversubscription(summary, flags);
    notice_nameless_code(summary, flags);
    notice_missing_callers(summary, flags);
    free(flags);
}
