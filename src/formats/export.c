#include "formats/export.h"

#include <inttypes.h>
#include <string.h>

static int compare_times(const void *a, const void *b) {
    const vp_sample *first = a, *second = b;
    return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static void sort_by_time(vp_sample *samples, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (samples[i].time_ns < samples[i - 1].time_ns) {
            qsort(samples, count, sizeof *samples, compare_times);
            return;
        }
}

/* Turns the size of each bucket into the place where it starts, and gives the sum. */
static size_t start_buckets(size_t *buckets, size_t count) {
    size_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = buckets[i];
        buckets[i] = sum;
        sum += size;
    }
    return sum;
}

bool vp_samples_by_thread(const vp_profile *profile, bool wall, vp_samples *samples) {
    const vp_sample *all = profile->samples.items;
    size_t *next = calloc(profile->threads.count, sizeof *next);
    if (!next)
        return false;
    for (size_t i = 0; i < profile->samples.count; i++)
        next[all[i].thread] += vp_in_view(&all[i], wall);
    size_t count = start_buckets(next, profile->threads.count);
    bool ok = vp_array_reserve(samples, count + 1);
    if (ok) {
        samples->count = count;
        for (size_t i = 0; i < profile->samples.count; i++)
            if (vp_in_view(&all[i], wall))
                samples->items[next[all[i].thread]++] = all[i];
        for (size_t thread = 0, start = 0; thread < profile->threads.count; start = next[thread++])
            sort_by_time(samples->items + start, next[thread] - start);
    }
    free(next);
    return ok;
}

size_t vp_thread_run(const vp_samples *samples, size_t first) {
    size_t end = first;
    while (end < samples->count && samples->items[end].thread == samples->items[first].thread)
        end++;
    return end - first;
}

static int compare_circumstances(const void *a, const void *b) {
    const vp_sample *first = a, *second = b;
    if (first->stack != second->stack)
        return first->stack < second->stack ? -1 : 1;
    if (first->thread != second->thread)
        return first->thread < second->thread ? -1 : 1;
    if (first->labels != second->labels)
        return first->labels < second->labels ? -1 : 1;
    return (int)first->state - (int)second->state;
}

/* Buckets first: sorting many short runs is several times as fast as sorting the whole. */
static bool sort_by_circumstances(vp_sample *samples, size_t count, size_t stacks) {
    if (count < stacks / 16) {
        qsort(samples, count, sizeof *samples, compare_circumstances);
        return true;
    }
    size_t *next = calloc(stacks, sizeof *next);
    vp_sample *copy = malloc((count + 1) * sizeof *copy);
    bool ok = next && copy;
    if (ok) {
        memcpy(copy, samples, count * sizeof *copy);
        for (size_t i = 0; i < count; i++)
            next[copy[i].stack]++;
        start_buckets(next, stacks);
        for (size_t i = 0; i < count; i++)
            samples[next[copy[i].stack]++] = copy[i];
        for (size_t stack = 0, start = 0; stack < stacks; start = next[stack++])
            qsort(samples + start, next[stack] - start, sizeof *samples, compare_circumstances);
    }
    free(next);
    free(copy);
    return ok;
}

bool vp_merge_samples(vp_sample *samples, size_t *count, size_t stacks) {
    if (*count && !sort_by_circumstances(samples, *count, stacks))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (kept && !compare_circumstances(&samples[kept - 1], &samples[i]))
            samples[kept - 1].weight_ns += samples[i].weight_ns;
        else
            samples[kept++] = samples[i];
    *count = kept;
    return true;
}

const char *vp_export_name(const vp_function *function) {
    return *function->name ? function->name : "[unknown]";
}

const char *vp_export_file(const vp_profile *profile, const vp_function *function) {
    return *function->file ? function->file : profile->modules.items[function->module].path;
}

uint32_t vp_export_line(const vp_profile *profile, vp_id frame) {
    uint32_t line = profile->frames.items[frame].line;
    return line ? line : vp_frame_function(profile, frame)->line;
}

const char *vp_thread_title(const vp_profile *profile, vp_id id, vp_buffer *scratch) {
    const vp_thread *thread = &profile->threads.items[id];
    scratch->size = 0;
    vp_buffer_add_text(scratch, *thread->name ? thread->name : "Thread");
    if (thread->tid)
        vp_buffer_printf(scratch, " (pid %" PRIu32 ", thread %" PRIu64 ")",
                         profile->processes.items[thread->process].pid, thread->tid);
    return vp_buffer_text(scratch);
}

void vp_add_decimal(vp_buffer *text, uint64_t number) {
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    uint8_t *room = vp_buffer_room(text, digits);
    if (!room)
        return;
    text->size += digits;
    for (; digits--; number /= 10)
        room[digits] = (uint8_t)('0' + number % 10);
}
