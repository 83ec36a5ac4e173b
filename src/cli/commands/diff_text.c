#include "cli/commands/diff_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/function_label.h"
#include "formats/export.h"
#include "profile/heap.h"

/* A smaller drift is within the noise of its own estimate, and hardly shows in the tables. */
#define NOTABLE_DRIFT 0.03

static const vp_function *function_of(vp_compared_function function) {
    return &function.profile->functions.items[function.id];
}

static const char *name_of(vp_compared_function function) {
    return vp_export_name(function_of(function));
}

static double share(double seconds, double whole) {
    return whole > 0 ? seconds / whole : 0;
}

/* The words that differ between time and the heap. */
typedef struct {
    const char *more, *less, *unit;
    int decimals;
    const char *json_unit;
    double json_scale;
} vocabulary;

static const vocabulary *words_of(const vp_comparison *comparison) {
    static const vocabulary of_time = {"slower", "faster", "s", 3, "seconds", 1},
                            of_bytes = {"larger", "smaller", "MiB", 1, "bytes", 1 << 20};
    return comparison->metric.is_bytes ? &of_bytes : &of_time;
}

static const char *verdict(const vocabulary *words, const vp_change *change) {
    return !change->significant ? "noise" : change->excess > 0 ? words->more : words->less;
}

static void add_change(vp_buffer *text, const vp_comparison *comparison,
                       const vp_function_change *function) {
    const vp_change *change = vp_headline_change(function);
    const vocabulary *words = words_of(comparison);
    vp_buffer_printf(text, "%s ", name_of(function->function));
    if (function->total.before <= 0 || function->total.after <= 0)
        vp_buffer_add_text(text, function->total.after > 0 ? "is new" : "is gone");
    else if (change->excess > 10 * change->before)
        vp_buffer_printf(text, "got far %s", words->more);
    else
        vp_buffer_printf(text, "got %s by %.0f%%", verdict(words, change),
                         100 * fabs(change->excess) / change->before);
    vp_buffer_printf(text, ": %+.*f %s, or %.1f%% of the whole", words->decimals, change->excess,
                     words->unit, 100 * share(fabs(change->excess), comparison->whole.before));
    if (function->cause.id && function->attributed.excess / change->excess > 0.5)
        vp_buffer_printf(text, ", mostly in its calls of %s", name_of(function->cause));
    else if (function->attributed.significant && function->attributed.excess / change->excess < 0.5)
        vp_buffer_add_text(text, ", mostly in callees that are listed below");
    else if (function->self.excess / change->excess > 0.5)
        vp_buffer_add_text(text, ", mostly in its own code");
    else
        vp_buffer_add_text(text, ", spread over what it calls");
    vp_buffer_add_byte(text, '.');
}

/* The largest change, and then the largest in the other direction. */
static void add_verdict(vp_buffer *text, const vp_comparison *comparison) {
    const vp_function_change *first = comparison->functions.items;
    const vp_function_change *end = first + comparison->functions.count;
    while (first < end && first->is_group)
        first++;
    const vp_change *change = first < end ? vp_headline_change(first) : NULL;
    if (!change || !change->significant) {
        vp_buffer_add_text(text, comparison->whole.significant
                                     ? "The whole changed, but no one function stands out."
                                     : "No function changed beyond noise.");
        if (change && change->before > 0 && fabs(change->excess) > change->noise / 3)
            vp_buffer_printf(text, " The nearest is %+.0f%% in %s.",
                             100 * change->excess / change->before, name_of(first->function));
        return;
    }
    add_change(text, comparison, first);
    for (const vp_function_change *other = first; other < end && other->attributed.significant;
         other++)
        if (other->attributed.excess * change->excess < 0) {
            vp_buffer_add_text(text, " But ");
            add_change(text, comparison, other);
            return;
        }
}

void vp_diff_sentences(const vp_comparison *comparison, vp_compare_options options,
                       vp_buffer sentences[VP_DIFF_SENTENCES]) {
    const vp_change *whole = &comparison->whole;
    add_verdict(&sentences[0], comparison);
    static const char *const heap_views[VP_HEAP_VIEWS] = {"The heap's peak", "The heap at the end",
                                                          "What was allocated"};
    const vocabulary *words = words_of(comparison);
    vp_buffer_printf(&sentences[1], "%s went from %.*f %s to %.*f %s",
                     comparison->metric.is_bytes ? heap_views[comparison->metric.view]
                     : options.wall              ? "Wall time"
                                                 : "CPU time",
                     words->decimals, whole->before, words->unit, words->decimals, whole->after,
                     words->unit);
    if (options.shares_only)
        vp_buffer_add_text(&sentences[1], "; only shares are compared.");
    else
        vp_buffer_printf(&sentences[1], " (%+.1f%%), %s the %.0f%% by which runs may differ.",
                         100 * share(whole->excess, whole->before),
                         whole->significant ? "beyond" : "within",
                         100 * share(whole->noise, whole->before));
    if (fabs(comparison->drift - 1) >= NOTABLE_DRIFT && !options.shares_only)
        vp_buffer_printf(&sentences[2],
                         "Most functions took about %.0f%% %s, as on a %s machine, so that much is "
                         "not counted as a change. ",
                         100 * fabs(comparison->drift - 1),
                         comparison->drift > 1 ? "longer" : "less time",
                         comparison->drift > 1 ? "busier" : "quieter");
    if (options.before + options.after == 2)
        vp_buffer_add_text(&sentences[2], "With one run a side, the noise between runs is assumed; "
                                          "give several to measure it.");
    else
        vp_buffer_printf(&sentences[2], "%s are means of %zu and %zu runs.",
                         comparison->metric.is_bytes ? "Sizes" : "Times", options.before,
                         options.after);
}

typedef struct {
    vp_buffer *text;
    const vp_comparison *comparison;
    size_t width;
} page;

static void add_row(const page *self, const vp_function_change *function, const vp_change *change) {
    vp_buffer *text = self->text;
    size_t start = text->size;
    const vocabulary *words = words_of(self->comparison);
    int places = words->decimals, wider = (int)strlen(words->unit) - 1;
    vp_buffer_printf(text, "%-*s %+*.*f %*.*f %*.*f %*.*f %5.1f%% %5.1f%%  ",
                     (int)strlen(words->less), verdict(words, change), 8 + wider, places,
                     change->excess, 7 + wider, places, change->noise, 8 + wider, places,
                     change->before, 8 + wider, places, change->after,
                     100 * share(change->before, self->comparison->whole.before),
                     100 * share(change->after, self->comparison->whole.after));
    size_t used = text->size - start, room = VP_MAX(self->width, used + 16) - used;
    if (function->is_group)
        vp_add_fitted(text, name_of(function->function), room, true);
    else
        vp_add_function_label(text, function->function.profile, function->function.id, room);
    vp_buffer_add_byte(text, '\n');
}

/* Each gives the change that a function shows in one table; NULL if it has no row there. */
typedef const vp_change *selector(const vp_function_change *function);

static const vp_change *group(const vp_function_change *function) {
    return function->is_group ? &function->total : NULL;
}

static const vp_change *attributed(const vp_function_change *function) {
    return function->attributed.significant ? &function->attributed : NULL;
}

static const vp_change *own_time(const vp_function_change *function) {
    return !attributed(function) && !group(function) && function->self.significant ? &function->self
                                                                                   : NULL;
}

static const vp_change *caller(const vp_function_change *function) {
    return !group(function) && vp_headline_change(function) == &function->total ? &function->total
                                                                                : NULL;
}

static const vp_change *near_miss(const vp_function_change *function) {
    bool has_time = function->self.before + function->self.after > 0;
    return has_time && !vp_headline_change(function)->significant ? &function->self : NULL;
}

/* Gains and regressions each get `most` rows, so that neither can crowd the other out. Returns
 * whether it has any. */
static bool add_table(const page *self, const char *title, const char *heading, selector *select,
                      size_t most) {
    const vocabulary *words = words_of(self->comparison);
    size_t counts[2] = {0};
    for (size_t i = 0; i < self->comparison->functions.count; i++) {
        const vp_function_change *function = &self->comparison->functions.items[i];
        const vp_change *change = select(function);
        if (!change)
            continue;
        if (!counts[0] && !counts[1])
            vp_buffer_printf(self->text,
                             "\n%s\n%*s change %s noise %s before %s  after %s %13s  %s\n", title,
                             (int)strlen(words->less), "", words->unit, words->unit, words->unit,
                             words->unit, "share", heading);
        if (counts[change->excess > 0]++ < most)
            add_row(self, function, change);
    }
    size_t omitted = counts[0] + counts[1] - VP_MIN(counts[0], most) - VP_MIN(counts[1], most);
    if (omitted && (select == attributed || select == group))
        vp_buffer_printf(self->text, "And %zu more; --top shows them.\n", omitted);
    return counts[0] || counts[1];
}

void vp_add_diff_text(vp_buffer *text, const vp_comparison *comparison, vp_compare_options options,
                      size_t rows, size_t width) {
    vp_buffer sentences[VP_DIFF_SENTENCES] = {{0}};
    vp_diff_sentences(comparison, options, sentences);
    for (size_t i = 0; i < VP_DIFF_SENTENCES; i++) {
        vp_add_wrapped(text, vp_buffer_text(&sentences[i]), 0, width);
        vp_buffer_free(&sentences[i]);
    }
    /* The later tables are only context for the first two, so they are kept short. */
    size_t few = (rows + 3) / 4;
    bool of_bytes = comparison->metric.is_bytes;
    page self = {text, comparison, width};
    add_table(&self, "Groups", "group", group, rows);
    bool has_changes =
        add_table(&self, "Changes, each with the callees that have no row of their own", "function",
                  attributed, rows);
    add_table(&self, of_bytes ? "Own size" : "Own time", "function", own_time, few);
    if (has_changes)
        return;
    add_table(&self, of_bytes ? "Size with callees" : "Time with callees", "function", caller, few);
    add_table(&self, of_bytes ? "Own size, within noise" : "Own time, within noise", "function",
              near_miss, few);
}

static void add_json_amount(vp_json *json, const vocabulary *words, const char *name,
                            double amount) {
    char key[32];
    snprintf(key, sizeof key, "%s_%s", name, words->json_unit);
    amount *= words->json_scale;
    vp_json_double(json, key, words->json_scale > 1 ? round(amount) : amount);
}

static void add_json_change(vp_json *json, const char *key, const vp_change *change,
                            const vp_comparison *comparison) {
    const vocabulary *words = words_of(comparison);
    const vp_change *whole = &comparison->whole;
    vp_json_begin_object(json, key);
    vp_json_string(json, "verdict", verdict(words, change));
    add_json_amount(json, words, "before", change->before);
    add_json_amount(json, words, "after", change->after);
    add_json_amount(json, words, "change", change->excess);
    add_json_amount(json, words, "noise", change->noise);
    add_json_amount(json, words, "margin", change->margin);
    vp_json_double(json, "before_share", share(change->before, whole->before));
    vp_json_double(json, "after_share", share(change->after, whole->after));
    vp_json_end_object(json);
}

void vp_add_diff_json(vp_buffer *text, const vp_comparison *comparison,
                      vp_compare_options options) {
    vp_json json = {*text, .readable = true};
    vp_json_begin_object(&json, NULL);
    vp_json_string(&json, "view",
                   comparison->metric.is_bytes ? vp_heap_view_name(comparison->metric.view)
                   : options.wall              ? "wall"
                                               : "cpu");
    vp_json_unsigned(&json, "before_runs", options.before);
    vp_json_unsigned(&json, "after_runs", options.after);
    vp_json_double(&json, "drift", comparison->drift);
    vp_json_double(&json, "slowdown_percent", 100 * comparison->slowdown);
    add_json_change(&json, "whole", &comparison->whole, comparison);
    vp_json_begin_array(&json, "functions");
    for (size_t i = 0; i < comparison->functions.count; i++) {
        const vp_function_change *change = &comparison->functions.items[i];
        const vp_function *function = function_of(change->function);
        vp_json_begin_object(&json, NULL);
        vp_json_string(&json, "name", function->name);
        vp_json_string(&json, "kind", function->kind);
        vp_json_string(&json, "file", vp_export_file(change->function.profile, function));
        vp_json_unsigned(&json, "line", function->line);
        add_json_change(&json, "self", &change->self, comparison);
        add_json_change(&json, "total", &change->total, comparison);
        add_json_change(&json, "attributed", &change->attributed, comparison);
        if (change->attributed.significant && change->cause.id)
            vp_json_string(&json, "cause", function_of(change->cause)->name);
        vp_json_end_object(&json);
    }
    vp_json_end_array(&json);
    vp_json_end_object(&json);
    *text = json.text;
    vp_buffer_add_byte(text, '\n');
}
