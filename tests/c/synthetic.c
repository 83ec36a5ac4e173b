#include "synthetic.h"

#include "building.h"
#include "testing.h"

typedef struct {
    synthetic_shape shape;
    vp_profile *profile;
    VP_ARRAY(vp_id) leaves;
    uint32_t python_functions, native_functions;
    vp_buffer text;
} maker;

static uint32_t pick(maker *self, uint64_t limit) {
    return (uint32_t)random_below(&self->shape.seed, limit);
}

/* Small numbers come far more often, as hot code does. */
static uint32_t pick_skewed(maker *self, uint64_t limit) {
    uint32_t value = pick(self, limit);
    return pick(self, 4) ? value >> pick(self, 18) : value;
}

static const char *name(maker *self, const char *before, uint32_t number, const char *after) {
    static const char *const hostile[] = {"</script><script>alert(1)</script>",
                                          "\"quoted\\\" 'too'",
                                          "semi;colon",
                                          "new\nline\r",
                                          "\033[2J\033]0;title\a",
                                          "bad\xff\xc3(\xed\xa0\x80",
                                          "<!--&amp;%s%n",
                                          "函数\xe2\x80\xa8é"};
    self->text.size = 0;
    vp_buffer_printf(&self->text, "%s%s%u%s", before,
                     self->shape.hostile ? hostile[number % VP_COUNT(hostile)] : "", number, after);
    return vp_profile_text(self->profile, vp_buffer_text(&self->text));
}

static void make_functions(maker *self) {
    static const char *const verbs[] = {"handle_",     "Query.filter_", "render_", "Parser.parse_",
                                        "Cart.total_", "load_",         "encode_"};
    static const char *const folders[] = {"/srv/shop/views", "/srv/shop/models",
                                          "/srv/venv/lib/python3.14/site-packages/orm/query",
                                          "/usr/lib/python3.14/json/codec"};
    static const char *const symbols[] = {"deflate_", "dgemm_kernel_", "sqlite3_step_",
                                          "sre_match_"};
    self->python_functions = 12 + self->shape.stacks / 25;
    self->native_functions = self->python_functions / 4;
    for (uint32_t i = 0; i < self->python_functions; i++) {
        vp_function function = {VP_KIND_PYTHON, name(self, verbs[i % 7], i, ""),
                                name(self, folders[i / 3 % 4], i / 48, ".py"), 10 + i % 48 * 20};
        vp_profile_add_function(self->profile, function);
    }
    for (uint32_t i = 0; i < self->native_functions; i++) {
        vp_module module = {name(self, "/usr/lib/libwork", i % 4, ".so"), "0123456789abcdef"};
        vp_function function = {VP_KIND_NATIVE, name(self, symbols[i % 4], i, ""), "", 0,
                                vp_profile_add_module(self->profile, module)};
        vp_profile_add_function(self->profile, function);
    }
}

static vp_id call(maker *self, vp_id parent, bool native) {
    vp_frame frame = {1 + (native
                               ? self->python_functions + pick_skewed(self, self->native_functions)
                               : pick(self, self->python_functions))};
    if (!native)
        frame.line = self->profile->functions.items[frame.function].line + 1 + pick(self, 6);
    return vp_profile_add_stack(self->profile,
                                (vp_stack){parent, vp_profile_add_frame(self->profile, frame)});
}

/* Each new stack branches off an earlier one, not far from its leaf. */
static void make_stacks(maker *self) {
    vp_profile *profile = self->profile;
    vp_id root = build_stack(profile, "<module> /srv/shop/main.py:40;serve /srv/shop/main.py:22");
    while (self->leaves.count < self->shape.stacks) {
        vp_id stack =
            self->leaves.count ? self->leaves.items[pick(self, self->leaves.count)] : root;
        while (!vp_is_vm_function(vp_frame_function(profile, profile->stacks.items[stack].frame)))
            stack = profile->stacks.items[stack].parent;
        for (uint32_t up = pick(self, 4); up && stack != root; up--)
            stack = profile->stacks.items[stack].parent;
        size_t known = profile->stacks.count;
        for (uint32_t down = 1 + pick(self, 5); down; down--)
            stack = call(self, stack, false);
        for (uint32_t down = pick(self, 3) ? 0 : 1 + pick(self, 3); down; down--)
            stack = call(self, stack, true);
        if (stack >= known)
            assert_true(vp_array_push(&self->leaves, stack));
    }
}

static void make_samples(maker *self) {
    vp_profile *profile = self->profile;
    synthetic_shape shape = self->shape;
    uint64_t *clocks = calloc(shape.threads + 1, sizeof *clocks), resident = 40 << 20;
    assert_non_null(clocks);
    for (uint64_t i = 0; i < shape.samples; i++) {
        vp_sample sample = {.thread = 1 + (vp_id)(i / 8 % shape.threads),
                            .weight_ns = (990 + pick(self, 21)) * VP_MICROSECOND};
        /* Every stack gets a sample, if there are enough of them. */
        sample.stack =
            self->leaves
                .items[i % 4 || i / 4 >= shape.stacks ? pick_skewed(self, shape.stacks) : i / 4];
        sample.labels = (vp_id)(vp_stack_depth(profile, sample.stack) % (shape.label_sets + 1));
        if (shape.waits && !pick(self, 5)) {
            sample.state = 1 + pick(self, VP_STATES - 1);
            sample.weight_ns *= 1 + pick(self, 4);
        }
        if (sample.state == VP_STATE_GIL || sample.state == VP_STATE_LOCK) {
            sample.cause_thread = 1 + (sample.thread - 1 + shape.processes) % shape.threads;
            sample.cause_stack = self->leaves.items[pick_skewed(self, shape.stacks)];
        }
        if (sample.state == VP_STATE_AWAITING) {
            sample.stack = build_stack(profile, "[task fetch];fetch /srv/shop/client.py:8");
            sample.tasks = shape.tasks & VP_MAX_TASKS;
        } else {
            clocks[sample.thread] += sample.weight_ns;
        }
        sample.time_ns = TEST_START_NS + VP_MAX(clocks[sample.thread], sample.weight_ns);
        sample.weight_ns *= VP_MAX(sample.tasks, 1U);
        assert_true(vp_array_push(&profile->samples, sample));

        vp_status *status = &profile->statuses.items[profile->threads.items[sample.thread].process];
        status->time_ns = VP_MAX(status->time_ns, sample.time_ns);
        if (sample.state == VP_STATE_RUNNING)
            status->os_cpu_ns += sample.weight_ns + sample.weight_ns / 100;
        if (i % 200 == 0 && status->process == 1) {
            resident += (uint64_t)pick(self, 64) << 12;
            assert_true(
                vp_array_push(&profile->memory, (vp_memory_use){1, status->time_ns, resident}));
        }
    }
    free(clocks);
}

static void make_heap(vp_profile *profile) {
#define MAIN "<module> /srv/shop/main.py:40;"
    const char *leak = MAIN "remember /srv/shop/cache.py:12";
    const char *peak = MAIN "load /srv/shop/table.py:7;grow libtable.so";
    uint64_t wall_ms = (profile->statuses.items[1].time_ns - TEST_START_NS) / VP_MILLISECOND;
    for (uint64_t step = 1; step <= 100; step++) {
        uint64_t at_ms = wall_ms * step / 100;
        build_heap_change(profile, 1, leak, at_ms, 1, 1)->labels = profile->label_sets.count > 1;
        build_heap_change(profile, 1, MAIN "parse /srv/shop/codec.py:30", at_ms, 50, 0);
        if (step == 40 || step == 50)
            build_heap_change(profile, 1, peak, at_ms, step == 40 ? 300 : 0,
                              step == 40 ? 300 : -300)
                ->allocator = VP_ALLOCATOR_MALLOC;
    }
    vp_heap_holder holder = {1, build_stack(profile, leak), profile->label_sets.count > 1,
                             100 << 20, "module cache → SESSIONS (dict) → Session.history (list)"};
    assert_true(vp_array_push(&profile->heap_holders, holder));
}

vp_profile *synthetic_profile(synthetic_shape shape) {
    shape.seed = shape.seed << 40;
    shape.stacks = VP_MAX(shape.stacks, 1);
    shape.processes = VP_MAX(shape.processes, 1);
    shape.threads = VP_MAX(shape.threads, shape.processes);
    maker self = {shape, vp_profile_new()};
    assert_non_null(self.profile);
    for (uint32_t i = 0; i < shape.processes; i++)
        build_process(self.profile, 100 + i, name(&self, "python shop", i, ".py"), 0);
    for (uint32_t i = 0; i < shape.threads; i++)
        build_thread(self.profile, 1 + i % shape.processes, name(&self, "worker-", i, ""));
    for (uint32_t i = 0; i < shape.label_sets; i++) {
        vp_label labels[] = {{"route", name(&self, "/page/", i, "")},
                             {shape.hostile ? name(&self, "user", i, "") : "user", "guest"}};
        vp_profile_add_label_set(self.profile, (vp_label_set){labels, 1 + i % 2});
    }
    make_functions(&self);
    make_stacks(&self);
    make_samples(&self);
    if (shape.heap)
        make_heap(self.profile);
    vp_array_free(&self.leaves);
    vp_buffer_free(&self.text);
    return self.profile;
}
