#include "formats/callgrind.h"

#include <string.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/export.h"

/* The format knows a function by these names alone. Each is a number in `writer.names`. */
typedef struct {
    uint32_t object, file, name;
} identity;

/* Time at one line of a function: its own, or that of the calls from there to `callee`. */
typedef struct {
    vp_id function, line, callee, callee_line;
    uint64_t weight_ns;
} cost;

typedef struct {
    const vp_profile *profile;
    vp_buffer text, scratch;
    vp_intern names, identities, places;
    vp_map announced;
    VP_ARRAY(cost) costs; /* in the order of `places` */
} writer;

static uint32_t name_number(writer *self, const char *name) {
    uint32_t number = vp_intern_add(&self->names, name, strlen(name));
    self->text.failed |= !number;
    return number;
}

static vp_id identify(writer *self, const char *object, const char *file, const char *name) {
    identity key = {name_number(self, *object ? object : "???"),
                    name_number(self, *file ? file : "???"), name_number(self, name)};
    vp_id id = vp_intern_add(&self->identities, &key, sizeof key);
    self->text.failed |= !id;
    return id;
}

static vp_id identify_function(writer *self, const vp_function *function) {
    const char *object = self->profile->modules.items[function->module].path;
    /* callgrind_annotate tells functions apart by file, and would print a library as source. */
    self->scratch.size = 0;
    if (*object)
        vp_buffer_printf(&self->scratch, "[%s]", vp_base_name(object));
    const char *file = *function->file ? function->file : vp_buffer_text(&self->scratch);
    self->text.failed |= self->scratch.failed;
    return identify(self, object, file, vp_export_name(function));
}

static void add_cost(writer *self, cost item) {
    vp_id key[] = {item.function, item.line, item.callee};
    uint32_t place = vp_intern_add(&self->places, key, sizeof key);
    if (place && place <= self->costs.count)
        self->costs.items[place - 1].weight_ns += item.weight_ns;
    else
        self->text.failed |= !place || !vp_array_push(&self->costs, item);
}

/* The format has no threads within one file, so each is a function that calls its stacks' roots. */
static void add_threads(writer *self, bool wall, const vp_id *identity_of) {
    const vp_profile *profile = self->profile;
    vp_id *root_of = calloc(profile->stacks.count, sizeof *root_of);
    vp_id *threads = calloc(profile->threads.count, sizeof *threads);
    self->text.failed |= !root_of || !threads;
    for (vp_id id = 1; root_of && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        root_of[id] =
            stack.parent ? root_of[stack.parent] : profile->frames.items[stack.frame].function;
    }
    for (size_t i = 0; root_of && threads && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!vp_in_view(sample, wall))
            continue;
        vp_id *thread = &threads[sample->thread], root = root_of[sample->stack];
        if (!*thread)
            *thread = identify(self, "", "[threads]",
                               vp_thread_title(profile, sample->thread, &self->scratch));
        add_cost(self, (cost){*thread, 0, sample->stack ? identity_of[root] : 0,
                              profile->functions.items[root].line, sample->weight_ns});
    }
    free(threads);
    free(root_of);
}

/* Readers take a function's total to be the sum of the calls to it, so a call made while the
 * function is already running costs nothing. */
static void add_stacks(writer *self, bool wall, const vp_id *identity_of) {
    const vp_profile *profile = self->profile;
    uint64_t *own = vp_stack_weights(profile, wall);
    vp_aggregate sums;
    bool ok = vp_aggregate_stacks(profile, vp_uint64_sums, vp_stack_weights(profile, wall),
                                  identity_of, vp_intern_count(&self->identities), &sums) &&
              own;
    self->text.failed |= !ok;
    for (size_t id = profile->stacks.count; ok && --id;) {
        vp_stack stack = profile->stacks.items[id];
        vp_id function = identity_of[profile->frames.items[stack.frame].function];
        vp_id site = profile->stacks.items[stack.parent].frame;
        uint64_t total = ((const uint64_t *)sums.by_stack)[id];
        if (own[id])
            add_cost(self,
                     (cost){function, vp_export_line(profile, stack.frame), .weight_ns = own[id]});
        if (total && stack.parent)
            add_cost(self, (cost){identity_of[profile->frames.items[site].function],
                                  vp_export_line(profile, site), function,
                                  vp_frame_function(profile, stack.frame)->line,
                                  sums.groups.outermost[id] ? total : 0});
    }
    free(own);
    vp_aggregate_free(&sums);
}

/* Objects, files and functions each spell a name once, and use its number from then on. */
static void add_name(writer *self, const char *keyword, uint32_t number) {
    vp_buffer_add_text(&self->text, keyword);
    vp_buffer_add_text(&self->text, "=(");
    vp_buffer_add_decimal(&self->text, number);
    vp_buffer_add_byte(&self->text, ')');
    uint64_t key = vp_pair((uint8_t)keyword[strlen(keyword) - 1], number);
    if (!vp_map_get(&self->announced, key)) {
        self->text.failed |= !vp_map_put(&self->announced, key, 1);
        vp_buffer_add_byte(&self->text, ' ');
        vp_add_printable(&self->text, vp_intern_get(&self->names, number)->bytes);
    }
    vp_buffer_add_byte(&self->text, '\n');
}

static void add_identity(writer *self, vp_id id, bool called) {
    identity names;
    memcpy(&names, vp_intern_get(&self->identities, id)->bytes, sizeof names);
    add_name(self, called ? "cob" : "\nob", names.object);
    add_name(self, called ? "cfl" : "fl", names.file);
    add_name(self, called ? "cfn" : "fn", names.name);
}

static int compare_costs(const void *a, const void *b) {
    const cost *first = a, *second = b;
    uint64_t left = vp_pair(first->function, first->line);
    uint64_t right = vp_pair(second->function, second->line);
    if (left != right)
        return left < right ? -1 : 1;
    return (first->callee > second->callee) - (first->callee < second->callee);
}

static bool add_costs(writer *self, bool wall, vp_output *output, vp_error *error) {
    const vp_profile *profile = self->profile;
    vp_buffer *text = &self->text;
    uint64_t total = 0;
    for (size_t i = 0; i < self->costs.count; i++)
        total += self->costs.items[i].callee ? 0 : self->costs.items[i].weight_ns;
    if (self->costs.count)
        qsort(self->costs.items, self->costs.count, sizeof(cost), compare_costs);
    vp_buffer_add_text(text,
                       "# callgrind format\nversion: 1\ncreator: vmprof-" VP_VERSION "\ncmd: ");
    vp_add_printable(text, profile->processes.items[profile->processes.count > 1].command);
    const char *event = self->profile->metric.is_bytes ? "Bytes" : wall ? "Wall_ns" : "CPU_ns";
    vp_buffer_printf(text, "\npositions: line\nevents: %s\nsummary: ", event);
    vp_buffer_add_decimal(text, total);
    vp_buffer_add_byte(text, '\n');
    for (size_t i = 0; i < self->costs.count; i++) {
        const cost *item = &self->costs.items[i];
        if (i % 4096 == 0)
            vp_progress(i, self->costs.count);
        if (!vp_drain(text, false, output, error))
            return false;
        if (!i || item->function != item[-1].function)
            add_identity(self, item->function, false);
        if (item->callee) {
            add_identity(self, item->callee, true);
            vp_buffer_add_text(text, "calls=1 "); /* sampling does not count them */
            vp_buffer_add_decimal(text, item->callee_line);
            vp_buffer_add_byte(text, '\n');
        }
        vp_buffer_add_decimal(text, item->line);
        vp_buffer_add_byte(text, ' ');
        vp_buffer_add_decimal(text, item->weight_ns);
        vp_buffer_add_byte(text, '\n');
    }
    return vp_drain(text, true, output, error);
}

bool vp_callgrind_write(const vp_profile *profile, const vp_write_options *options,
                        vp_output *output, vp_error *error) {
    writer self = {profile};
    vp_id *identity_of = calloc(profile->functions.count, sizeof *identity_of);
    for (vp_id id = 0; identity_of && id < profile->functions.count; id++)
        identity_of[id] = identify_function(&self, &profile->functions.items[id]);
    if (identity_of) {
        add_stacks(&self, options->wall, identity_of);
        add_threads(&self, options->wall, identity_of);
    }
    bool ok = identity_of && !self.text.failed ? add_costs(&self, options->wall, output, error)
                                               : vp_fail_memory(error);
    free(identity_of);
    vp_buffer_free(&self.text);
    vp_buffer_free(&self.scratch);
    vp_intern_free(&self.names);
    vp_intern_free(&self.identities);
    vp_intern_free(&self.places);
    vp_map_free(&self.announced);
    vp_array_free(&self.costs);
    return ok;
}
