/* A leak is a line whose held bytes keep growing until the end, while the process does the same
 * work again and again. A process's life is cut into slices, and only the least that the line held
 * in each one counts, so temporaries hide nothing. */
#include "report/heap.h"

#include <math.h>

enum { SLICES = 48 };
/* This is about a dozen samples, and fewer cannot show a trend. */
enum { LEAST_GROWTH = 6 << 20 };
/* Growth for under this share of a process's life is a phase of its work, unless it is long. */
#define LEAST_SHARE_OF_LIFE 0.4
#define LONG_NS (20 * VP_SECOND)
#define SHORTEST_NS (VP_SECOND / 2)
/* Growth counts if it is this many standard errors. */
#define SIGNIFICANT 2.0

/* The time in which a process was at work. */
typedef struct {
    uint64_t start_ns, end_ns;
    double allocated, allocated_so_far;
    double freed[SLICES];
    uint64_t cpu_ns;
    bool has_requests, ended_by_itself;
} life;

typedef struct {
    vp_id process, frame;
    vp_heap_amount held, floors[SLICES];
    double turnover[SLICES]; /* the variance of the blocks that came or went in each slice */
    int slice;               /* the latest that was entered */
} series;

typedef struct {
    vp_summary *summary;
    const vp_heap_sums *sums;
    life *lives; /* by the first record of a process */
    VP_ARRAY(series) series;
    uint32_t *series_of; /* by site; plus one */
} search;

static vp_id first_record(const search *self, vp_id thread) {
    return self->sums->processes[self->summary->profile->threads.items[thread].process].first;
}

/* A server leaks only while it has requests, so a quiet end of up to half its life is left out. */
static void find_lives(search *self) {
    const vp_profile *profile = self->summary->profile;
    for (size_t i = 0; i < profile->heap_changes.count; i++) {
        const vp_heap_change *change = &profile->heap_changes.items[i];
        self->lives[first_record(self, change->thread)].allocated +=
            (double)change->allocated.bytes;
    }
    for (size_t i = 0; i < profile->heap_changes.count; i++) {
        const vp_heap_change *change = &profile->heap_changes.items[i];
        life *span = &self->lives[first_record(self, change->thread)];
        if (span->allocated_so_far < span->allocated * 0.99)
            span->end_ns = VP_MAX(span->end_ns, change->time_ns);
        span->allocated_so_far += (double)change->allocated.bytes;
    }
    for (vp_id id = 1; id < profile->processes.count; id++) {
        const vp_heap_process *process = &self->sums->processes[id];
        life *span = &self->lives[process->first];
        span->cpu_ns += profile->statuses.items[id].os_cpu_ns;
        if (process->next)
            continue;
        span->ended_by_itself = profile->statuses.items[id].ending == VP_ENDING_EXITED;
        span->start_ns =
            VP_MIN(profile->processes.items[process->first].start_ns, process->until_ns);
        span->end_ns =
            VP_MAX(span->end_ns, span->start_ns + (process->until_ns - span->start_ns) / 2) + 1;
    }
}

static int slice_at(const life *span, uint64_t time_ns) {
    double part = (double)(time_ns - VP_MIN(time_ns, span->start_ns)) /
                  (double)(span->end_ns - span->start_ns);
    return (int)fmin(part * SLICES, SLICES - 1);
}

static void find_work(search *self) {
    const vp_profile *profile = self->summary->profile;
    for (size_t i = 0; i < profile->heap_changes.count; i++) {
        const vp_heap_change *change = &profile->heap_changes.items[i];
        life *span = &self->lives[first_record(self, change->thread)];
        if (change->time_ns < span->end_ns)
            span->freed[slice_at(span, change->time_ns)] +=
                fmax((double)change->allocated.bytes - (double)change->held.bytes, 0);
    }
    for (size_t i = 0; i < profile->requests.count; i++)
        self->lives[self->sums->processes[profile->requests.items[i].process].first].has_requests =
            true;
}

/* 0 for blocks that are not to be judged. An import is meant to keep what it allocates. */
static uint64_t key_of(const search *self, const vp_heap_site *site) {
    return vp_owner_imports(self->summary, site->stack)
               ? 0
               : vp_pair(first_record(self, site->thread),
                         vp_owner_of_stack(self->summary, site->stack));
}

static void choose_series(search *self) {
    vp_summary *summary = self->summary;
    const vp_heap_site *sites = self->sums->sites.items;
    vp_tally live = {&summary->failed}, numbers = {&summary->failed};
    for (size_t i = 0; i < self->sums->sites.count; i++) {
        const vp_heap_status *status =
            &summary->profile->statuses.items[vp_process_of_site(summary, &sites[i])].heap;
        if (!status->dropped_blocks && !status->dropped_frees)
            vp_tally_add(&live, key_of(self, &sites[i]), (uint64_t)sites[i].in[VP_VIEW_LIVE].bytes);
    }
    for (size_t i = 0; i < live.entries.count; i++) {
        vp_tally_entry entry = live.entries.items[i];
        if (!entry.key || entry.amount < LEAST_GROWTH)
            continue;
        vp_summary_push(summary, &self->series, (series){entry.key >> 32, (vp_id)entry.key});
        vp_tally_add(&numbers, entry.key, self->series.count);
    }
    for (size_t i = 0; i < self->sums->sites.count; i++)
        self->series_of[i] = (uint32_t)vp_tally_get(&numbers, key_of(self, &sites[i]));
    vp_tally_free(&live);
    vp_tally_free(&numbers);
}

static void enter_slice(series *line, int slice) {
    while (line->slice < slice)
        line->floors[++line->slice] = line->held;
}

static series *series_of_step(const search *self, const vp_heap_step *step, int *slice) {
    uint32_t number = self->series_of[step->site];
    series *line = number ? &self->series.items[number - 1] : NULL;
    const life *span = &self->lives[line ? line->process : 0];
    if (!line || step->time_ns >= span->end_ns)
        return NULL;
    *slice = slice_at(span, step->time_ns);
    return line;
}

/* The steps of one time are all made before any level is read. */
static void find_floors(search *self) {
    const vp_heap_step *steps = self->sums->steps.items;
    for (size_t first = 0, end = 0; first < self->sums->steps.count; first = end) {
        int slice;
        for (; end < self->sums->steps.count && steps[end].time_ns == steps[first].time_ns; end++) {
            series *line = series_of_step(self, &steps[end], &slice);
            if (!line)
                continue;
            enter_slice(line, slice);
            vp_add_heap_amount(&line->held, steps[end].held, 1);
            line->turnover[slice] += fabs(vp_heap_variance(steps[end].held));
        }
        for (size_t i = first; i < end; i++) {
            series *line = series_of_step(self, &steps[i], &slice);
            if (line && line->held.bytes < line->floors[slice].bytes)
                line->floors[slice] = line->held;
        }
    }
}

static double growth(const series *line, int from, int to) {
    return (double)line->floors[to].bytes - (double)line->floors[from].bytes;
}

/* Blocks that were held at both times add nothing to the error of the difference. */
static double variance_of_growth(const series *line, int from, int to) {
    double turnover = 0;
    for (int slice = from; slice < to; slice++)
        turnover += line->turnover[slice];
    return fmax(
        fmin(turnover, vp_heap_variance(line->floors[from]) + vp_heap_variance(line->floors[to])),
        0);
}

/* A cache grows ever more slowly as it fills, or stops when it is full. */
static bool has_levelled_off(const series *line, int first) {
    int last = SLICES - 1;
    double block = (double)line->floors[last].bytes / (double)VP_MAX(line->floors[last].blocks, 1);
    int half = (last - first) / 2;
    if (growth(line, last - half, last) +
                SIGNIFICANT * sqrt(variance_of_growth(line, first, last)) + block <
            growth(line, first, first + half) * 0.7 ||
        growth(line, first, last) < growth(line, 1, last) / 4)
        return true;
    for (int parts = 4; parts <= 8; parts *= 2) {
        int length = VP_MAX((last - first) / parts, 2);
        double share = (double)length / (last - first);
        double error = sqrt(variance_of_growth(line, first, last) * share / 2);
        if (growth(line, last - length, last) + SIGNIFICANT * error + block <
            growth(line, first, last) * share / 2)
            return true;
    }
    return false;
}

static bool grows_from(const series *line, int first) {
    int last = SLICES - 1, quarter = (last - first) / 4, highest = 0;
    double whole = growth(line, first, last), at_first = growth(line, first, first + quarter);
    /* Garbage that piles up and is then collected has been as high before. */
    for (int slice = 0; slice <= first + 2 * quarter; slice++)
        highest = growth(line, highest, slice) >= 0 ? slice : highest;
    double beyond = growth(line, highest, last);
    return whole >= LEAST_GROWTH && at_first >= whole / 16 && at_first <= whole / 2 &&
           growth(line, first + quarter, last - quarter) >= whole / 8 &&
           growth(line, last - quarter, last) > 0 && beyond >= whole / 5 &&
           beyond >= SIGNIFICANT * sqrt(variance_of_growth(line, highest, last)) &&
           !has_levelled_off(line, first);
}

/* Blocks from before sampling began, as in an attached process, are freed unseen. So a cache that
 * replaces them seems to grow, while resident memory does not. Large blocks prove nothing in that
 * way, since their pages may never be used. */
static bool replaces_older_blocks(const search *self, const series *line, int first,
                                  uint64_t from_ns) {
    enum { LARGE_BLOCK = 64 << 10 };
    const vp_profile *profile = self->summary->profile;
    vp_heap_amount held = line->floors[SLICES - 1];
    double grown = growth(line, first, SLICES - 1);
    if (grown > (double)profile->statuses.items[line->process].heap.resident_bytes ||
        held.bytes / LARGE_BLOCK >= held.blocks)
        return false;
    uint64_t before = 0, after = 0;
    for (size_t i = 0; i < profile->memory.count; i++) {
        vp_memory_use use = profile->memory.items[i];
        if (self->sums->processes[use.process].first != line->process ||
            use.time_ns > self->lives[line->process].end_ns)
            continue;
        before = !before || use.time_ns <= from_ns ? use.resident_bytes : before;
        after = use.resident_bytes;
    }
    return before && (double)after - (double)before < grown / 3;
}

/* Each round of repeated work frees nearly all that it allocates, from first to last. */
static bool repeats_work(const life *span, int first, double grown) {
    enum { PARTS = 4, FREED_FOR_EACH_KEPT = 6 };
    double freed[PARTS] = {0};
    for (int slice = first; slice < SLICES; slice++)
        freed[(slice - first) * PARTS / (SLICES - first)] += span->freed[slice];
    for (int part = 0; part < PARTS; part++)
        if (freed[part] < grown / PARTS * FREED_FOR_EACH_KEPT)
            return false;
    return true;
}

/* A service has requests, or is paced by what it waits for, or runs until it is stopped. */
static bool is_service(const life *span, uint64_t growing_ns) {
    return span->has_requests ||
           (span->cpu_ns && span->cpu_ns < (span->end_ns - span->start_ns) / 5) ||
           (!span->ended_by_itself && growing_ns >= LONG_NS);
}

static void add_leak(vp_summary *summary, vp_leak found) {
    for (size_t i = 0; i < summary->heap->leaks.count; i++) {
        vp_leak *leak = &summary->heap->leaks.items[i];
        if (leak->frame != found.frame)
            continue;
        /* Workers that replace one another do not leak side by side. */
        if (found.from_ns < leak->to_ns && leak->from_ns < found.to_ns) {
            leak->bytes_per_second += found.bytes_per_second;
            leak->variance += found.variance;
        }
        leak->processes++;
        leak->under_repeated_work |= found.under_repeated_work;
        leak->in_service |= found.in_service;
        leak->grown_bytes += found.grown_bytes;
        return;
    }
    vp_summary_push(summary, &summary->heap->leaks, found);
}

static void judge(search *self, series *line) {
    const life *span = &self->lives[line->process];
    uint64_t slice_ns = (span->end_ns - span->start_ns) / SLICES;
    int last = SLICES - 1;
    enter_slice(line, last);
    for (int first = 0; first <= SLICES * 3 / 4; first++) {
        uint64_t length_ns = (uint64_t)(SLICES - first) * slice_ns;
        if (length_ns < SHORTEST_NS ||
            (length_ns < LONG_NS && SLICES - first < SLICES * LEAST_SHARE_OF_LIFE))
            return;
        if (!grows_from(line, first))
            continue;
        if (replaces_older_blocks(self, line, first, span->end_ns - length_ns))
            return;
        /* The first quarter can hold a warm-up, or a time before the leak began. */
        int steady = first + (last - first) / 4;
        double unevenness = growth(line, first, steady) -
                            growth(line, first, last) * (steady - first) / (last - first);
        if (fabs(unevenness) < SIGNIFICANT * sqrt(variance_of_growth(line, first, steady)) / 2)
            steady = first;
        double seconds = (double)(last - steady) * (double)slice_ns / 1e9;
        add_leak(self->summary,
                 (vp_leak){line->frame, 1, span->end_ns - length_ns, span->end_ns,
                           (uint64_t)growth(line, first, last),
                           (uint64_t)self->summary->heap->lines[line->frame].in[VP_VIEW_LIVE].bytes,
                           growth(line, steady, last) / seconds,
                           variance_of_growth(line, steady, last) / (seconds * seconds),
                           repeats_work(span, first, growth(line, first, last)),
                           is_service(span, length_ns)});
        return;
    }
}

static int compare_leaks(const void *a, const void *b) {
    const vp_leak *first = a, *second = b;
    int order = vp_descending(first->grown_bytes, second->grown_bytes);
    return order ? order : vp_descending(second->frame, first->frame);
}

void vp_find_leaks(vp_summary *summary) {
    /* A free may have been in the part of the file that is missing. */
    if (vp_has_note(summary->profile, VP_NOTE_INCOMPLETE))
        return;
    search self = {summary, &summary->heap->sums};
    self.lives = vp_summary_alloc(summary, summary->profile->processes.count, sizeof *self.lives);
    self.series_of = vp_summary_alloc(summary, self.sums->sites.count, sizeof *self.series_of);
    if (self.lives && self.series_of) {
        find_lives(&self);
        choose_series(&self);
    }
    if (self.series.items && !summary->failed) {
        find_work(&self);
        find_floors(&self);
        for (size_t i = 0; i < self.series.count; i++)
            judge(&self, &self.series.items[i]);
    }
    vp_sort(&summary->heap->leaks, compare_leaks);
    vp_array_free(&self.series);
    free(self.series_of);
    free(self.lives);
}
