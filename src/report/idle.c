/* Tells an idle wait from a costly one by what it holds up.
 *
 * A run lasts as long as the thread that drives it, so that thread's waits always count. Another
 * thread's wait counts if it has work of its own between its waits, or if the driver waits for it
 * while nothing runs. */
#include "report/sleep_sites.h"

#include "report/wait_reason.h"

/* A thread that spends this much of its life at one line does little else. */
#define PARKED 0.95
/* A heartbeat or a monitor computes for less than this share of its waiting. */
#define SOME_WORK 0.01

static void add_driver_wait(vp_sleep_analysis *self, const vp_sample *sample, vp_sleep_site *site) {
    if (vp_row_at(self, site->row)->drives && site->reason != VP_WAIT_EXTERNAL) {
        vp_timeline_add(&self->driver_waits, sample);
        self->driver_waited_until_ns = VP_MAX(self->driver_waited_until_ns, sample->time_ns);
    }
}

/* Makes each level the share of the drivers that did not wait for others. */
static void finish_driver_waits(vp_sleep_analysis *self) {
    vp_timeline *driving = &self->driving, *waits = &self->driver_waits;
    vp_timeline_find_levels(driving);
    vp_timeline_find_levels(waits);
    for (size_t step = 0; step < VP_TIMELINE_STEPS; step++)
        waits->levels[step] = driving->levels[step] > 1e-6
                                  ? VP_MAX(1 - waits->levels[step] / driving->levels[step], 0)
                                  : 0;
    vp_timeline_find_sums(waits);
}

static void weigh_awaiting(vp_sleep_analysis *self, const vp_sample *sample, vp_sleep_site *site) {
    site->unawaited_ns += vp_timeline_weigh(&self->driver_waits, sample);
}

/* A wait that holds the driver up must end before the driver goes on, and a helper's lasts to the
 * end of the run. Both ends are known only roughly, so the line is drawn halfway between them. */
static bool holds_driver_up(const vp_sleep_analysis *self, const vp_sleep_site *site) {
    uint64_t until_ns = self->driver_waited_until_ns, end_ns = self->driver_ended_ns;
    return site->unawaited_ns + site->beside_work_ns < site->ns / 2 &&
           (!until_ns || site->last_ns <= until_ns + (end_ns - until_ns) / 2);
}

/* Some threads spend most of their lives at this line. `elsewhere_ns` is the rest of those. */
static bool is_idle(const vp_sleep_analysis *self, const vp_sleep_site *site,
                    uint64_t elsewhere_ns) {
    const vp_thread_row *row = vp_row_at(self, site->row);
    const vp_sleeper *thread = &self->threads[site->row];
    bool in_users = vp_is_users(self->summary, site->place);
    bool is_parked = vp_share_of(site->ns, row->life_ns) >= PARKED;
    if (site->reason == VP_WAIT_NO_WORK || row->drives)
        return site->reason == VP_WAIT_NO_WORK;
    /* In a long convoy each thread hardly ever has the lock, yet one of them always does. */
    if (site->reason == VP_WAIT_CONTENDED)
        return is_parked && elsewhere_ns < site->ns / 4;
    if (site->reason == VP_WAIT_JOINING)
        return !in_users || (is_parked && !row->is_main);
    if ((in_users && !is_parked) || site != &self->sites.items[thread->longest - 1] ||
        holds_driver_up(self, site))
        return false;
    return vp_share_of(thread->cpu_between_ns, site->ns) < SOME_WORK ||
           (!in_users && site->unawaited_ns > site->ns / 2);
}

static void find_idle_sites(vp_sleep_analysis *self) {
    vp_tally elsewhere = {&self->summary->failed};
    for (size_t i = 0; i < self->sites.count; i++) {
        const vp_sleep_site *site = &self->sites.items[i];
        uint64_t life_ns = vp_row_at(self, site->row)->life_ns;
        if (site->ns > life_ns / 2)
            vp_tally_add(&elsewhere, site->place, life_ns - site->ns);
    }
    for (size_t i = 0; i < self->sites.count; i++) {
        vp_sleep_site *site = &self->sites.items[i];
        site->idle = is_idle(self, site, vp_tally_get(&elsewhere, site->place));
    }
    vp_tally_free(&elsewhere);
}

static bool is_costly(const vp_sleep_site *site) {
    return !site->idle && site->reason == VP_WAIT_EXTERNAL;
}

static void add_costly_wait(vp_sleep_analysis *self, const vp_sample *sample, vp_sleep_site *site) {
    if (is_costly(site) && !vp_row_at(self, site->row)->drives)
        vp_timeline_add(&self->costly_waits, sample);
}

/* The time in which no worker runs is divided among those that wait. Each level becomes the part of
 * a wait that is left over, so that an input without times has all its waits count. */
static void finish_costly_waits(vp_sleep_analysis *self) {
    vp_timeline *waits = &self->costly_waits;
    vp_timeline_find_levels(waits);
    for (size_t step = 0; step < VP_TIMELINE_STEPS; step++) {
        double unused = 1 - self->work.levels[step];
        waits->levels[step] =
            waits->levels[step] > VP_MAX(unused, 1e-6) ? 1 - unused / waits->levels[step] : 0;
    }
    vp_timeline_find_sums(waits);
}

/* For how much of this sleep the run had nothing to do but wait for it. */
static uint64_t held_by(const vp_sleep_analysis *self, const vp_sample *sample,
                        const vp_sleep_site *site) {
    if (!vp_row_at(self, site->row)->drives)
        return is_costly(site) ? sample->weight_ns - vp_timeline_weigh(&self->costly_waits, sample)
                               : 0;
    return sample->weight_ns -
           (site->reason < VP_WAIT_JOINING ? 0 : vp_timeline_weigh(&self->work, sample));
}

static void classify_sites(vp_sleep_analysis *self) {
    vp_correct_reasons(self);
    vp_visit_sleeps(self, add_driver_wait);
    finish_driver_waits(self);
    vp_visit_sleeps(self, weigh_awaiting);
    find_idle_sites(self);
    vp_visit_sleeps(self, add_costly_wait);
    finish_costly_waits(self);
    for (size_t i = 0; i < self->sleeps->count; i++) {
        vp_sleep sleep = self->sleeps->items[i];
        const vp_sleep_site *site = &self->sites.items[self->site_of_wait[sleep.wait]];
        vp_thread_wait *wait = &self->waits->items[sleep.wait];
        wait->held_ns += held_by(self, &self->summary->profile->samples.items[sleep.sample], site);
        wait->reason = site->reason;
        wait->idle = site->idle;
    }
}

void vp_classify_sleeps(vp_summary *summary, vp_thread_waits *waits, const vp_sleeps *sleeps) {
    /* Its timelines are too large for a thread's stack. */
    vp_sleep_analysis *self = calloc(1, sizeof *self);
    summary->failed |= !self;
    if (!self)
        return;
    self->summary = summary;
    self->waits = waits;
    self->sleeps = sleeps;
    self->site_of_wait = vp_summary_alloc(summary, waits->count, sizeof *self->site_of_wait);
    self->threads = vp_summary_alloc(summary, summary->threads.count, sizeof *self->threads);
    if (!summary->failed)
        vp_measure_sleeps(self);
    if (!summary->failed)
        classify_sites(self);
    free(self->site_of_wait);
    vp_array_free(&self->sites);
    free(self->threads);
    free(self);
}
