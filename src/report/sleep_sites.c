#include "report/sleep_sites.h"

#include "profile/filter.h"
#include "report/wait_reason.h"

void vp_visit_sleeps(vp_sleep_analysis *self, vp_sleep_visitor *visit) {
    for (size_t i = 0; i < self->sleeps->count; i++) {
        vp_sleep sleep = self->sleeps->items[i];
        visit(self, &self->summary->profile->samples.items[sleep.sample],
              &self->sites.items[self->site_of_wait[sleep.wait]]);
    }
}

static void find_sites(vp_sleep_analysis *self) {
    vp_summary *summary = self->summary;
    vp_map places[VP_WAIT_REASONS][2] = {0};
    for (size_t i = 0; i < self->waits->count; i++) {
        const vp_thread_wait *wait = &self->waits->items[i];
        if (!vp_is_asleep(wait->state))
            continue;
        vp_sleep_site site = {wait->row,
                              vp_place_of_stack(summary, wait->stack),
                              wait->stack,
                              wait->reason,
                              wait->state == VP_STATE_LOCK,
                              .first_ns = UINT64_MAX};
        vp_sleep_site *known =
            vp_item_for(summary, &self->sites, &places[site.reason][site.on_lock],
                        vp_pair(site.row, site.place), &site);
        if (!known)
            break;
        self->site_of_wait[i] = (uint32_t)(known - self->sites.items);
        known->stack = wait->ns > known->ns ? wait->stack : known->stack;
        known->ns += wait->ns;
        uint32_t *longest = &self->threads[site.row].longest;
        if (!*longest || known->ns > self->sites.items[*longest - 1].ns)
            *longest = self->site_of_wait[i] + 1;
    }
    for (int i = 0; i < 2 * VP_WAIT_REASONS; i++)
        vp_map_free(&places[i / 2][i % 2]);
}

static void add_work(vp_sleep_analysis *self) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    /* Unlike the stacks' facts, this fits the CPU's cache. */
    bool *is_native = vp_summary_alloc(summary, profile->stacks.count, sizeof *is_native);
    for (size_t id = 0; is_native && id < profile->stacks.count; id++)
        is_native[id] = !summary->stacks[id].vm || summary->stacks[id].on_worker;
    for (size_t i = 0; is_native && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const vp_thread_row *row = vp_row_at(self, summary->thread_rows[sample->thread]);
        if (row->drives && vp_in_view(sample, true)) {
            vp_timeline_add(&self->driving, sample);
            self->driver_ended_ns = VP_MAX(self->driver_ended_ns, sample->time_ns);
        } else if (sample->state <= VP_STATE_RUNNABLE) {
            vp_timeline_add(&self->work, sample);
            if (!row->is_main && is_native[sample->stack])
                vp_timeline_add(&self->native_work, sample);
        }
    }
    free(is_native);
}

/* Makes each level say whether any thread did it. */
static void finish_as_share(vp_timeline *timeline) {
    vp_timeline_find_levels(timeline);
    for (size_t step = 0; step < VP_TIMELINE_STEPS; step++)
        timeline->levels[step] = VP_MIN(timeline->levels[step], 1);
    vp_timeline_find_sums(timeline);
}

static void measure_site(vp_sleep_analysis *self, const vp_sample *sample, vp_sleep_site *site) {
    site->first_ns =
        VP_MIN(site->first_ns, sample->time_ns - VP_MIN(sample->time_ns, sample->weight_ns));
    site->last_ns = VP_MAX(site->last_ns, sample->time_ns);
    site->has_holder |= sample->cause_thread || sample->cause_stack;
    site->beside_work_ns += vp_timeline_weigh(&self->work, sample);
    site->beside_native_work_ns += vp_timeline_weigh(&self->native_work, sample);
}

static void measure_threads(vp_sleep_analysis *self) {
    const vp_profile *profile = self->summary->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        uint32_t row = self->summary->thread_rows[sample->thread];
        vp_sleeper *thread = &self->threads[row];
        if (!thread->longest || !vp_in_view(sample, true))
            continue;
        const vp_sleep_site *longest = &self->sites.items[thread->longest - 1];
        if (vp_row_at(self, row)->drives)
            thread->beside_work_ns += vp_timeline_weigh(&self->work, sample);
        else if (sample->state == VP_STATE_RUNNING && sample->time_ns > longest->first_ns &&
                 sample->time_ns < longest->last_ns)
            thread->cpu_between_ns += sample->weight_ns;
    }
}

void vp_measure_sleeps(vp_sleep_analysis *self) {
    find_sites(self);
    if (self->summary->failed)
        return;
    uint64_t start_ns, end_ns;
    vp_profile_span(self->summary->profile, &start_ns, &end_ns);
    vp_timeline *timelines[] = {&self->work, &self->native_work, &self->driving,
                                &self->driver_waits, &self->costly_waits};
    for (size_t i = 0; i < VP_COUNT(timelines); i++)
        vp_timeline_begin(timelines[i], start_ns, end_ns);
    add_work(self);
    finish_as_share(&self->work);
    finish_as_share(&self->native_work);
    vp_visit_sleeps(self, measure_site);
    measure_threads(self);
}
