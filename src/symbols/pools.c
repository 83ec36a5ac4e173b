/* A worker is a thread without frames of a VM, and its pool is the library that it began in. A
 * caller is a thread whose innermost line of a VM is inside that library, running or waiting. */
#include "symbols/pools.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "profile/origin.h"

typedef struct {
    vp_id line;       /* the stack up to its innermost frame of a VM; or 0 */
    vp_id pool, work; /* without one: its first library, and the next */
    bool is_cut, is_joined;
    bool leaves_runtime; /* it has a frame in some library that does more than run threads */
} stack_facts;

/* A time in which a thread was seen inside a pool's library. */
typedef struct {
    uint64_t key; /* the process and the pool */
    vp_id thread, stack;
    uint64_t from_ns, to_ns;
    uint64_t slack_ns; /* it may have been there for so long before and after, unseen */
} call;

typedef struct {
    uint64_t key;
    size_t first, end;
} caller;

typedef struct {
    vp_profile *profile;
    stack_facts *facts;
    vp_id *thread_pools;
    vp_map pools; /* by key */
    VP_ARRAY(call) calls;
    VP_ARRAY(caller) callers;
    vp_map first_callers; /* by key: a place in `callers`, plus one */
    vp_map joined;        /* a new stack, by the stack that it is under and the worker's */
    vp_id *frames;
    bool failed;
} joiner;

static const vp_function *function_on(const vp_profile *profile, vp_id stack) {
    return vp_frame_function(profile, profile->stacks.items[stack].frame);
}

static bool module_is_among(const vp_profile *profile, vp_id module, const char *const *names) {
    const char *file = module ? vp_base_name(profile->modules.items[module].path) : "";
    while (*names && !vp_starts_with(file, *names))
        names++;
    return *names;
}

/* These start any thread, and so are no pool. */
static bool is_system(const vp_profile *profile, vp_id module) {
    return !module || vp_is_system_library(profile->modules.items[module].path);
}

static bool is_threading_runtime(const vp_profile *profile, vp_id module) {
    static const char *const NAMES[] = {"libgomp", "libomp", "libiomp", "libtbb.", "libtbb-", NULL};
    return module_is_among(profile, module, NAMES);
}

static void study_stacks(joiner *self) {
    const vp_profile *profile = self->profile;
    for (vp_id stack = 1; stack < profile->stacks.count; stack++) {
        const vp_function *function = function_on(profile, stack);
        stack_facts facts = self->facts[profile->stacks.items[stack].parent];
        if (vp_is_vm_function(function)) {
            facts.line = stack;
        } else if (!strcmp(function->kind, VP_KIND_MARKER)) {
            facts.is_joined |= !strcmp(function->name, VP_WORKER_MARKER) ||
                               !strcmp(function->name, VP_SPINNING_MARKER);
            facts.is_cut |= !facts.pool;
        } else if (!facts.line && !is_system(profile, function->module)) {
            facts.work = facts.work || !facts.pool || facts.pool == function->module
                             ? facts.work
                             : function->module;
            facts.pool = facts.pool ? facts.pool : function->module;
            facts.leaves_runtime |= !is_threading_runtime(profile, function->module);
        }
        facts.leaves_runtime |= !strcmp(function->kind, VP_KIND_JIT);
        self->facts[stack] = facts;
    }
}

static bool is_working(const joiner *self, const vp_sample *sample) {
    const stack_facts *facts = &self->facts[sample->stack];
    const vp_thread *thread = &self->profile->threads.items[sample->thread];
    const vp_process *process = &self->profile->processes.items[thread->process];
    return sample->state <= VP_STATE_RUNNABLE && !facts->line && !facts->is_joined &&
           thread->tid != process->pid;
}

static uint64_t key_of(const joiner *self, vp_id thread, vp_id pool) {
    return vp_pair(self->profile->threads.items[thread].process, pool);
}

static void find_pools(joiner *self) {
    const vp_profile *profile = self->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const stack_facts *facts = &self->facts[sample->stack];
        if (self->thread_pools[sample->thread] || !facts->pool || facts->is_cut ||
            !is_working(self, sample))
            continue;
        self->thread_pools[sample->thread] = facts->pool;
        self->failed |= !vp_map_put(&self->pools, key_of(self, sample->thread, facts->pool), true);
    }
}

static bool is_inside(const joiner *self, vp_id stack, vp_id module) {
    for (vp_id line = self->facts[stack].line; stack != line;
         stack = self->profile->stacks.items[stack].parent)
        if (function_on(self->profile, stack)->module == module)
            return true;
    return false;
}

/* A call may be far shorter than the time between two samples, or between two looks at a wait. */
static call call_at(const joiner *self, const vp_sample *sample) {
    enum { SAMPLES_OF_SLACK = 8 };
    const uint64_t least_slack_ns = 30 * VP_MILLISECOND, most_slack_ns = 200 * VP_MILLISECOND;
    const vp_profile *profile = self->profile;
    bool is_instant = sample->state <= VP_STATE_RUNNABLE;
    uint64_t period_ns =
        sample->state == VP_STATE_RUNNING
            ? sample->weight_ns
            : profile->processes.items[profile->threads.items[sample->thread].process].period_ns;
    return (call){0,
                  sample->thread,
                  sample->stack,
                  sample->time_ns - (is_instant ? 0 : VP_MIN(sample->weight_ns, sample->time_ns)),
                  sample->time_ns,
                  VP_MIN(VP_MAX(SAMPLES_OF_SLACK * period_ns, least_slack_ns), most_slack_ns)};
}

static void find_calls(joiner *self) {
    enum { DEEPEST_SEARCH = 512 };
    const vp_profile *profile = self->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const stack_facts *facts = &self->facts[sample->stack];
        if (!facts->line || facts->is_joined || sample->state == VP_STATE_AWAITING)
            continue;
        vp_id previous = 0, stack = sample->stack;
        for (int depth = 0; stack != facts->line && depth < DEEPEST_SEARCH; depth++) {
            vp_id module = function_on(profile, stack)->module;
            uint64_t key = key_of(self, sample->thread, module);
            if (module != previous && vp_map_get(&self->pools, key)) {
                call seen = call_at(self, sample);
                seen.key = key;
                self->failed |= !vp_array_push(&self->calls, seen);
            }
            previous = module;
            stack = profile->stacks.items[stack].parent;
        }
    }
}

static int by_caller_and_time(const void *left, const void *right) {
    const call *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->to_ns > b->to_ns) - (a->to_ns < b->to_ns);
}

static void list_callers(joiner *self) {
    if (self->calls.count)
        qsort(self->calls.items, self->calls.count, sizeof(call), by_caller_and_time);
    call *calls = self->calls.items;
    for (size_t first = 0, end = 0; first < self->calls.count; first = end) {
        while (end < self->calls.count && calls[end].key == calls[first].key &&
               calls[end].thread == calls[first].thread)
            end++;
        /* One sampled wait stands for many, and may seem to reach back past other calls. */
        for (size_t i = first + 1; i < end; i++)
            calls[i].from_ns = VP_MAX(calls[i].from_ns, calls[i - 1].to_ns);
        self->failed |= !vp_array_push(&self->callers, (caller){calls[first].key, first, end});
        if (!vp_map_get(&self->first_callers, calls[first].key))
            self->failed |=
                !vp_map_put(&self->first_callers, calls[first].key, self->callers.count);
    }
}

static uint64_t distance_ns(const call *seen, uint64_t time_ns) {
    return time_ns > seen->to_ns ? time_ns - seen->to_ns
                                 : seen->from_ns - VP_MIN(time_ns, seen->from_ns);
}

/* The call that is nearest in time, of those that are also inside `work` unless that is 0. */
static const call *nearest_call(const joiner *self, const caller *who, uint64_t time_ns,
                                vp_id work) {
    enum { MOST_TRIED = 16 }; /* on each side */
    const call *calls = self->calls.items, *best = NULL;
    size_t low = who->first, high = who->end;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (calls[middle].to_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    /* A thread that sleeps in many calls is seen in only some, and has likely been in others. */
    const uint64_t longest_gap_ns = 300 * VP_MILLISECOND;
    bool is_between = low > who->first && low < who->end &&
                      calls[low].from_ns <= calls[low - 1].to_ns + longest_gap_ns;
    for (size_t i = low - VP_MIN(low - who->first, (size_t)MOST_TRIED);
         i < VP_MIN(low + MOST_TRIED, who->end); i++) {
        uint64_t distance = distance_ns(&calls[i], time_ns);
        bool is_near = distance <= calls[i].slack_ns || (is_between && low - i <= 1);
        if (is_near && (!best || distance < distance_ns(best, time_ns)) &&
            (!work || is_inside(self, calls[i].stack, work)))
            best = &calls[i];
    }
    return best;
}

/* NULL if there is none, or if threads on different lines could each be the one. */
static const call *only_call(const joiner *self, uint64_t key, uint64_t time_ns, vp_id work,
                             bool *found_any) {
    enum { MOST_CALLERS = 256 };
    size_t first = vp_map_get(&self->first_callers, key);
    const call *only = NULL;
    for (size_t i = first - 1;
         first && i < self->callers.count && self->callers.items[i].key == key; i++) {
        const call *near = nearest_call(self, &self->callers.items[i], time_ns, work);
        *found_any |= near != NULL;
        if (i - (first - 1) == MOST_CALLERS ||
            (near && only && self->facts[near->stack].line != self->facts[only->stack].line))
            return NULL;
        only = near ? near : only;
    }
    return only;
}

static bool has_python_name(const vp_function *function) {
    return !strcmp(function->kind, VP_KIND_JIT)
               ? function->name[0] != '['
               : strchr(function->name, '.') && !strpbrk(function->name, "+:");
}

/* The caller's line, and the functions with Python names through which that entered the pool. */
static vp_id giver_of(const joiner *self, const call *seen, vp_id pool) {
    const vp_profile *profile = self->profile;
    vp_id line = self->facts[seen->stack].line, giver = 0;
    for (vp_id stack = seen->stack; stack != line; stack = profile->stacks.items[stack].parent) {
        const vp_function *function = function_on(profile, stack);
        if (function->module == pool)
            giver = 0;
        if (!giver && has_python_name(function))
            giver = stack;
    }
    return giver ? giver : line;
}

/* A runtime for threads has no work of its own, and OpenBLAS waits in its workers' main loop. */
static bool is_spinning(const joiner *self, vp_id stack) {
    const stack_facts *facts = &self->facts[stack];
    const char *leaf = function_on(self->profile, stack)->name;
    return (facts->pool && !facts->is_cut && !facts->leaves_runtime) ||
           vp_ends_with(leaf, "sched_yield") || !strcmp(leaf, "sched_yield@plt") ||
           !strcmp(leaf, "blas_thread_server");
}

static vp_id push(joiner *self, vp_id parent, vp_id frame) {
    vp_id stack = frame ? vp_profile_add_stack(self->profile, (vp_stack){parent, frame}) : 0;
    self->failed |= !stack;
    return stack;
}

static vp_id push_marker(joiner *self, vp_id parent, const char *name) {
    vp_id function =
        vp_profile_add_function(self->profile, (vp_function){VP_KIND_MARKER, name, ""});
    return push(self, parent,
                function ? vp_profile_add_frame(self->profile, (vp_frame){function}) : 0);
}

/* `giver` may be 0. */
static vp_id joined_stack(joiner *self, vp_id giver, vp_id own) {
    vp_profile *profile = self->profile;
    vp_id stack = (vp_id)vp_map_get(&self->joined, vp_pair(giver, own));
    if (stack)
        return stack;
    stack = giver ? push_marker(self, giver, VP_WORKER_MARKER) : own;
    uint32_t depth = giver ? vp_stack_frames(profile, own, self->frames) : 0, first = 0;
    for (const vp_function *function; first + 1 < depth; first++) {
        function = vp_frame_function(profile, self->frames[first]);
        if (!function->module || !is_system(profile, function->module))
            break;
    }
    for (uint32_t i = first; i < depth; i++)
        stack = push(self, stack, self->frames[i]);
    if (is_spinning(self, own))
        stack = push_marker(self, stack, VP_SPINNING_MARKER);
    self->failed |= !stack || !vp_map_put(&self->joined, vp_pair(giver, own), stack);
    return stack;
}

static void join(joiner *self, vp_sample *sample) {
    vp_id pool = self->thread_pools[sample->thread], work = self->facts[sample->stack].work;
    uint64_t key = key_of(self, sample->thread, pool);
    bool found_any = false;
    /* Several libraries can share one runtime, and then the work tells whose call it is for. */
    const call *seen = only_call(self, key, sample->time_ns, work, &found_any);
    if (!found_any && work && !is_threading_runtime(self->profile, pool))
        seen = only_call(self, key, sample->time_ns, 0, &found_any);
    /* An idle worker may spin for long after the call has returned. */
    if (seen && is_spinning(self, sample->stack) &&
        distance_ns(seen, sample->time_ns) > VP_MAX(sample->weight_ns, seen->slack_ns / 8))
        seen = NULL;
    vp_id stack = joined_stack(self, seen ? giver_of(self, seen, pool) : 0, sample->stack);
    sample->stack = stack ? stack : sample->stack;
}

bool vp_profile_join_pools(vp_profile *profile) {
    joiner self = {profile, calloc(profile->stacks.count, sizeof *self.facts),
                   calloc(profile->threads.count, sizeof *self.thread_pools),
                   .frames = malloc(VP_MAX_DEPTH * sizeof *self.frames)};
    self.failed = !self.facts || !self.thread_pools || !self.frames;
    if (!self.failed && profile->modules.count > 1 && profile->threads.count > 2) {
        study_stacks(&self);
        find_pools(&self);
    }
    if (self.pools.count) {
        find_calls(&self);
        list_callers(&self);
    }
    for (size_t i = 0; self.pools.count && !self.failed && i < profile->samples.count; i++) {
        vp_sample *sample = &profile->samples.items[i];
        if (self.thread_pools[sample->thread] && is_working(&self, sample))
            join(&self, sample);
    }
    free(self.facts);
    free(self.thread_pools);
    free(self.frames);
    vp_map_free(&self.pools);
    vp_map_free(&self.first_callers);
    vp_map_free(&self.joined);
    vp_array_free(&self.calls);
    vp_array_free(&self.callers);
    return !self.failed;
}
