#include "cli/push/limits.h"

#include <string.h>
#include <time.h>

#include "base/text.h"
#include "profile/filter.h"

/* The server shows each request as one point in time, and a minute is fine enough for its graphs.
 */
#define INTERVAL_NS (60 * VP_SECOND)

/* A label's value may have 2,048 bytes, and spelling out a stray byte takes four. */
enum { LONGEST_VALUE = 400 };
/* This is over a day of minutes. A damaged time in a file must not cause millions of requests. */
enum { MOST_INTERVALS = 2000 };

/* One label that the server dislikes would have it refuse the whole profile. */
static vp_label sanitise_label(vp_profile *profile, vp_label label, vp_buffer *text) {
    const char *key = label.key;
    bool reserved = !*key || (*key >= '0' && *key <= '9') || !strcmp(key, "service_name");
    text->size = 0;
    vp_buffer_printf(text, "%s%.*s", reserved ? "label_" : "", LONGEST_VALUE, key);
    for (size_t i = 0; i < text->size; i++) {
        uint8_t letter = text->bytes[i] | 0x20, digit = text->bytes[i];
        if ((letter < 'a' || letter > 'z') && (digit < '0' || digit > '9'))
            text->bytes[i] = '_';
    }
    if (vp_starts_with(vp_buffer_text(text), "__"))
        text->bytes[0] = 'x';
    key = vp_profile_text(profile, vp_buffer_text(text));
    text->size = 0;
    vp_buffer_printf(text, "%.*s", LONGEST_VALUE, label.value);
    return (vp_label){key, vp_profile_text(profile, vp_buffer_text(text))};
}

/* Threads are dropped, because the server keeps a series for each set of labels and thread IDs
 * never repeat. */
bool vp_fit_labels(vp_profile *profile, size_t most, bool *dropped) {
    size_t sets = profile->label_sets.count;
    vp_id *tamed = calloc(sets, sizeof *tamed);
    VP_ARRAY(vp_label) labels = {0};
    vp_buffer text = {0};
    bool ok = tamed;
    for (vp_id id = 1; ok && id < sets; id++) {
        vp_label_set set = profile->label_sets.items[id];
        *dropped |= set.count > most;
        set.count = (uint32_t)VP_MIN(set.count, most);
        if (!set.count)
            continue;
        labels.count = 0;
        for (uint32_t i = 0; ok && i < set.count; i++) {
            vp_label label = sanitise_label(profile, set.labels[i], &text);
            ok = !text.failed && label.key && label.value && vp_array_push(&labels, label);
        }
        tamed[id] =
            ok ? vp_profile_add_label_set(profile, (vp_label_set){labels.items, set.count}) : 0;
        ok = tamed[id];
    }
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        vp_sample *sample = &profile->samples.items[i];
        sample->labels = tamed[sample->labels];
        sample->thread = 0;
    }
    for (size_t i = 0; ok && i < profile->heap_changes.count; i++)
        profile->heap_changes.items[i].labels = tamed[profile->heap_changes.items[i].labels];
    vp_array_free(&labels);
    vp_buffer_free(&text);
    free(tamed);
    return ok;
}

static size_t count_intervals(const vp_profile *profile, uint64_t span_ns) {
    for (size_t i = 0; i < profile->samples.count; i++)
        if (!profile->samples.items[i].time_ns)
            return 1;
    /* The count is rounded, so that a segment of just over a minute stays in one interval. */
    uint64_t count = span_ns / INTERVAL_NS + (span_ns % INTERVAL_NS > INTERVAL_NS / 2);
    return VP_MAX(VP_MIN(count, MOST_INTERVALS), 1);
}

/* A long wait is shared among the intervals that it covers. */
static bool add_to_intervals(vp_intervals *intervals, vp_sample sample) {
    const vp_interval *first = intervals->items;
    uint64_t length_ns = VP_MAX(first->end_ns - first->start_ns, 1), left_ns = sample.weight_ns;
    uint64_t end_ns = VP_MAX(sample.time_ns, first->start_ns);
    size_t index = VP_MIN((end_ns - first->start_ns) / length_ns, intervals->count - 1);
    for (; left_ns; index--) {
        vp_interval *interval = &intervals->items[index];
        sample.weight_ns = index ? VP_MIN(left_ns, end_ns - interval->start_ns) : left_ns;
        if (sample.weight_ns && !vp_array_push(&interval->samples, sample))
            return false;
        left_ns -= sample.weight_ns;
        end_ns = interval->start_ns;
    }
    return true;
}

bool vp_cut_into_intervals(const vp_profile *profile, vp_intervals *intervals) {
    uint64_t start_ns, end_ns;
    vp_profile_span(profile, &start_ns, &end_ns);
    if (!start_ns)
        start_ns = end_ns = (uint64_t)time(NULL) * VP_SECOND;
    end_ns = VP_MAX(start_ns, end_ns);
    size_t count = count_intervals(profile, end_ns - start_ns);
    uint64_t length_ns = (end_ns - start_ns) / count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++, start_ns += length_ns)
        ok = vp_array_push(intervals,
                           (vp_interval){start_ns, i + 1 < count ? start_ns + length_ns : end_ns});
    for (size_t i = 0; ok && i < profile->samples.count; i++)
        ok = add_to_intervals(intervals, profile->samples.items[i]);
    for (size_t i = 0; ok && i < count; i++) {
        vp_samples *samples = &intervals->items[i].samples;
        ok = vp_merge_samples(samples->items, &samples->count, profile->stacks.count);
    }
    return ok;
}

void vp_intervals_free(vp_intervals *intervals) {
    for (size_t i = 0; i < intervals->count; i++)
        vp_array_free(&intervals->items[i].samples);
    vp_array_free(intervals);
}

size_t vp_heap_of_interval(const vp_profile *profile, const vp_heap_sums *heap,
                           const vp_intervals *intervals, size_t index, vp_heap_site *sites) {
    uint64_t after_ns = index ? intervals->items[index - 1].end_ns : 0;
    uint64_t until_ns = index + 1 < intervals->count ? intervals->items[index].end_ns : UINT64_MAX;
    for (size_t i = 0; i < heap->sites.count; i++)
        sites[i] = (vp_heap_site){0, heap->sites.items[i].stack, heap->sites.items[i].labels};
    for (size_t i = 0; i < profile->heap_changes.count; i++) {
        const vp_heap_change *change = &profile->heap_changes.items[i];
        if (change->time_ns > after_ns && change->time_ns <= until_ns)
            vp_add_heap_amount(&sites[heap->site_of[i]].in[VP_VIEW_ALLOCATED], change->allocated,
                               1);
    }
    for (size_t i = 0; i < heap->steps.count && heap->steps.items[i].time_ns <= until_ns; i++)
        vp_add_heap_amount(&sites[heap->steps.items[i].site].in[VP_VIEW_LIVE],
                           heap->steps.items[i].held, 1);
    size_t count = 0;
    for (size_t i = 0; i < heap->sites.count; i++)
        if (sites[i].in[VP_VIEW_ALLOCATED].bytes > 0 || sites[i].in[VP_VIEW_LIVE].bytes > 0)
            sites[count++] = sites[i];
    return count;
}
