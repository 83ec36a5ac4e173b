#include "cli/commands/diff_text.h"

#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/function_label.h"
#include "formats/export.h"

static const vp_function *function_of(const vp_function_change *change) {
    return &change->profile->functions.items[change->function];
}

static double share(double seconds, double whole) {
    return whole > 0 ? seconds / whole : 0;
}

/* Gives the change in the function's own time, or in its total if only that changed. */
static const vp_change *main_change(const vp_function_change *change) {
    return change->total.significant && !change->self.significant ? &change->total : &change->self;
}

static const char *verdict(const vp_change *change) {
    return !change->significant ? "noise" : change->excess > 0 ? "slower" : "faster";
}

static void add_verdict(vp_buffer *text, const vp_comparison *comparison) {
    const vp_function_change *first = comparison->functions.items;
    const vp_change *change = comparison->functions.count ? main_change(first) : NULL;
    if (!change || !change->significant) {
        vp_buffer_add_text(text, comparison->whole.significant
                                     ? "The whole changed, but no one function stands out."
                                     : "No function changed beyond noise.");
        if (change && change->before > 0 && fabs(change->excess) > change->noise / 3)
            vp_buffer_printf(text, " The nearest is %+.0f%% in %s.",
                             100 * change->excess / change->before,
                             vp_export_name(function_of(first)));
        return;
    }
    vp_buffer_printf(text, "%s ", vp_export_name(function_of(first)));
    if (change->before <= 0 || change->after <= 0)
        vp_buffer_add_text(text, change->after > 0 ? "is new" : "is gone");
    else
        vp_buffer_printf(text, "got %s by %.0f%%", verdict(change),
                         100 * fabs(change->excess) / change->before);
    vp_buffer_printf(text, ": %+.3f s%s, or %.1f%% of the whole.", change->excess,
                     change == &first->total ? " with its callees" : "",
                     100 * share(fabs(change->excess), comparison->whole.before));
}

void vp_diff_sentences(const vp_comparison *comparison, vp_compare_options options,
                       vp_buffer sentences[VP_DIFF_SENTENCES]) {
    const vp_change *whole = &comparison->whole;
    add_verdict(&sentences[0], comparison);
    vp_buffer_printf(&sentences[1], "%s time went from %.3f s to %.3f s",
                     options.wall ? "Wall" : "CPU", whole->before, whole->after);
    if (options.shares_only)
        vp_buffer_add_text(&sentences[1], "; only shares are compared.");
    else
        vp_buffer_printf(&sentences[1], " (%+.1f%%), %s the %.0f%% by which runs may differ.",
                         100 * share(whole->excess, whole->before),
                         whole->significant ? "beyond" : "within",
                         100 * share(whole->noise, whole->before));
    if (fabs(comparison->drift - 1) >= 0.005)
        vp_buffer_printf(&sentences[2], "A shift of %+.1f%% in all functions alike is left out. ",
                         100 * (comparison->drift - 1));
    if (options.before + options.after == 2)
        vp_buffer_add_text(&sentences[2], "With one run a side, the noise between runs is assumed; "
                                          "give several to measure it.");
    else
        vp_buffer_printf(&sentences[2], "Times are means of %zu and %zu runs.", options.before,
                         options.after);
}

static void add_row(vp_buffer *text, const vp_comparison *comparison,
                    const vp_function_change *function, size_t width) {
    const vp_change *change = main_change(function);
    size_t start = text->size;
    vp_buffer_printf(text, "%-6s %+8.3f %7.3f %8.3f %8.3f %5.1f%% %5.1f%%  ", verdict(change),
                     change->excess, change->noise, change->before, change->after,
                     100 * share(change->before, comparison->whole.before),
                     100 * share(change->after, comparison->whole.after));
    size_t used = text->size - start;
    vp_add_function_label(text, function->profile, function->function,
                          VP_MAX(width, used + 16) - used);
    vp_buffer_add_byte(text, '\n');
}

void vp_add_diff_text(vp_buffer *text, const vp_comparison *comparison, vp_compare_options options,
                      size_t rows, size_t width) {
    /* These two tables are only context for the first, so they are kept short. */
    enum { MOST_CALLERS = 3, MOST_NOISE = 5 };
    vp_buffer sentences[VP_DIFF_SENTENCES] = {{0}};
    vp_diff_sentences(comparison, options, sentences);
    for (size_t i = 0; i < VP_DIFF_SENTENCES; i++) {
        vp_add_wrapped(text, vp_buffer_text(&sentences[i]), 0, width);
        vp_buffer_free(&sentences[i]);
    }
    const char *const titles[] = {"Own time", "Time with callees", "Own time, within noise"};
    const size_t most[] = {rows, VP_MIN(rows, MOST_CALLERS), VP_MIN(rows, MOST_NOISE)};
    size_t counts[VP_COUNT(titles)] = {0};
    for (size_t i = 0; i < comparison->functions.count; i++) {
        const vp_function_change *change = &comparison->functions.items[i];
        size_t section = change->self.significant ? 0 : change->total.significant ? 1 : 2;
        if (section == 2 && change->self.before + change->self.after <= 0)
            continue;
        if (!counts[section])
            vp_buffer_printf(text, "\n%s\n%6s %8s %7s %8s %8s %13s  function\n", titles[section],
                             "", "change s", "noise s", "before s", "after s", "share");
        if (counts[section]++ < most[section])
            add_row(text, comparison, change, width);
    }
    if (counts[0] > rows)
        vp_buffer_printf(text, "\n%zu more functions changed; --top shows more.\n",
                         counts[0] - rows);
}

static void add_json_change(vp_json *json, const char *key, const vp_change *change,
                            const vp_change *whole) {
    vp_json_begin_object(json, key);
    vp_json_string(json, "verdict", verdict(change));
    vp_json_double(json, "before_seconds", change->before);
    vp_json_double(json, "after_seconds", change->after);
    vp_json_double(json, "change_seconds", change->excess);
    vp_json_double(json, "noise_seconds", change->noise);
    vp_json_double(json, "before_share", share(change->before, whole->before));
    vp_json_double(json, "after_share", share(change->after, whole->after));
    vp_json_end_object(json);
}

void vp_add_diff_json(vp_buffer *text, const vp_comparison *comparison,
                      vp_compare_options options) {
    vp_json json = {*text, .readable = true};
    vp_json_begin_object(&json, NULL);
    vp_json_string(&json, "view", options.wall ? "wall" : "cpu");
    vp_json_unsigned(&json, "before_runs", options.before);
    vp_json_unsigned(&json, "after_runs", options.after);
    vp_json_double(&json, "drift", comparison->drift);
    vp_json_double(&json, "slowdown_percent", 100 * comparison->slowdown);
    add_json_change(&json, "whole", &comparison->whole, &comparison->whole);
    vp_json_begin_array(&json, "functions");
    for (size_t i = 0; i < comparison->functions.count; i++) {
        const vp_function_change *change = &comparison->functions.items[i];
        const vp_function *function = function_of(change);
        vp_json_begin_object(&json, NULL);
        vp_json_string(&json, "name", function->name);
        vp_json_string(&json, "kind", function->kind);
        vp_json_string(&json, "file", vp_export_file(change->profile, function));
        vp_json_unsigned(&json, "line", function->line);
        add_json_change(&json, "self", &change->self, &comparison->whole);
        add_json_change(&json, "total", &change->total, &comparison->whole);
        vp_json_end_object(&json);
    }
    vp_json_end_array(&json);
    vp_json_end_object(&json);
    *text = json.text;
    vp_buffer_add_byte(text, '\n');
}
