/* Tells an idle wait from a costly one by what it holds up.
 *
 * A run lasts as long as the thread that drives it, so that thread's waits always count. It waits
 * for its own workers if they work just while it waits. Any other thread's wait counts if that
 * thread has work of its own between its waits, or if the driver waits for it while nothing runs.
 */
#include "report/thread_waits.h"

#include "profile/filter.h"
#include "report/heap.h"
#include "report/parts.h"
#include "report/timeline.h"
#include "report/wait_reason.h"

/* Workers never fill all of a wait, as they take time to start and to hand their results over. */
#define MOSTLY 0.6
/* A thread that spends this much of its life at one line does little else. */
#define PARKED 0.95
/* A heartbeat or a monitor computes for less than this share of its waiting. */
#define SOME_WORK 0.01

/* One thread's sleeping under one line, for one reason. */
typedef struct {
    uint32_t row;
    vp_id place, stack;
    vp_wait_reason reason;
    bool on_lock, has_holder, idle;
    uint64_t ns, first_ns, last_ns;
    uint64_t beside_work_ns, beside_native_work_ns; /* while a thread that is no driver was busy */
    uint64_t unawaited_ns;                          /* while the driver did not wait for others */
} sleep_site;

typedef struct {
    uint32_t longest;        /* of its sites, plus one */
    uint64_t beside_work_ns; /* known only for a driver */
    uint64_t cpu_between_ns; /* from the start of that site's first sleep to the end of its last */
} thread_facts;

enum { WORK, NATIVE_WORK, DRIVING, DRIVER_WAITS, COSTLY_WAITS, TIMELINES };

typedef struct {
    vp_summary *summary;
    vp_thread_waits *waits;
    const vp_sleeps *sleeps;
    uint32_t *site_of_wait;
    VP_ARRAY(sleep_site) sites;
    thread_facts *threads; /* by row */
    vp_timeline *timelines;
    uint64_t driver_waited_until_ns, driver_ended_ns;
    bool is_partial;
} analysis;

typedef void visitor(analysis *self, const vp_sample *sample, vp_thread_wait *wait,
                     sleep_site *site);

static void visit_sleeps(analysis *self, visitor *visit) {
    for (size_t i = 0; i < self->sleeps->count; i++) {
        vp_sleep sleep = self->sleeps->items[i];
        visit(self, &self->summary->profile->samples.items[sleep.sample],
              &self->waits->items[sleep.wait], &self->sites.items[self->site_of_wait[sleep.wait]]);
    }
}

static const vp_thread_row *row_at(const analysis *self, uint32_t row) {
    return &self->summary->threads.items[row];
}

static void find_sites(analysis *self) {
    vp_summary *summary = self->summary;
    vp_map places[VP_WAIT_REASONS][2] = {0};
    for (size_t i = 0; i < self->waits->count; i++) {
        const vp_thread_wait *wait = &self->waits->items[i];
        if (!vp_is_asleep(wait->state))
            continue;
        sleep_site site = {wait->row,
                           vp_place_of_stack(summary, wait->stack),
                           wait->stack,
                           wait->reason,
                           wait->state == VP_STATE_LOCK,
                           .first_ns = UINT64_MAX};
        sleep_site *known = vp_item_for(summary, &self->sites, &places[site.reason][site.on_lock],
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

static void add_work(analysis *self) {
    vp_summary *summary = self->summary;
    const vp_profile *profile = summary->profile;
    /* Unlike the stacks' facts, this fits the CPU's cache. */
    bool *is_native = vp_summary_alloc(summary, profile->stacks.count, sizeof *is_native);
    for (size_t id = 0; is_native && id < profile->stacks.count; id++)
        is_native[id] = !summary->stacks[id].vm || summary->stacks[id].on_worker;
    for (size_t i = 0; is_native && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        const vp_thread_row *row = row_at(self, summary->thread_rows[sample->thread]);
        if (row->drives && vp_in_view(sample, true)) {
            vp_timeline_add(&self->timelines[DRIVING], sample);
            self->driver_ended_ns = VP_MAX(self->driver_ended_ns, sample->time_ns);
        } else if (sample->state <= VP_STATE_RUNNABLE) {
            vp_timeline_add(&self->timelines[WORK], sample);
            if (!row->is_main && is_native[sample->stack])
                vp_timeline_add(&self->timelines[NATIVE_WORK], sample);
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

static void measure_site(analysis *self, const vp_sample *sample, vp_thread_wait *wait,
                         sleep_site *site) {
    (void)wait;
    site->first_ns =
        VP_MIN(site->first_ns, sample->time_ns - VP_MIN(sample->time_ns, sample->weight_ns));
    site->last_ns = VP_MAX(site->last_ns, sample->time_ns);
    site->has_holder |= sample->cause_thread || sample->cause_stack;
    site->beside_work_ns += vp_timeline_weigh(&self->timelines[WORK], sample);
    site->beside_native_work_ns += vp_timeline_weigh(&self->timelines[NATIVE_WORK], sample);
}

static void measure_threads(analysis *self) {
    const vp_profile *profile = self->summary->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        uint32_t row = self->summary->thread_rows[sample->thread];
        thread_facts *thread = &self->threads[row];
        if (!thread->longest || !vp_in_view(sample, true))
            continue;
        const sleep_site *longest = &self->sites.items[thread->longest - 1];
        if (row_at(self, row)->drives)
            thread->beside_work_ns += vp_timeline_weigh(&self->timelines[WORK], sample);
        else if (sample->state == VP_STATE_RUNNING && sample->time_ns > longest->first_ns &&
                 sample->time_ns < longest->last_ns)
            thread->cpu_between_ns += sample->weight_ns;
    }
}

static bool is_inside_extension(const vp_summary *summary, vp_id stack) {
    const vp_profile *profile = summary->profile;
    for (int left = 64; stack && left; stack = profile->stacks.items[stack].parent, left--) {
        const vp_function *function =
            vp_frame_function(profile, profile->stacks.items[stack].frame);
        if (vp_is_vm_function(function))
            break;
        if (function->module && strstr(profile->modules.items[function->module].path, "-packages"))
            return true;
    }
    return false;
}

static bool waits_for_workers(const analysis *self, const sleep_site *site) {
    const vp_summary *summary = self->summary;
    const vp_thread_row *row = row_at(self, site->row);
    double beside = vp_share_of(site->beside_work_ns, site->ns);
    /* A filter may have left the workers out, and a library's pool is awaited just as a lock is. */
    if (self->is_partial && site->on_lock && !site->has_holder &&
        is_inside_extension(summary, site->stack))
        return true;
    if (site->has_holder || beside < MOSTLY)
        return false;
    if (site->on_lock && vp_share_of(site->beside_native_work_ns, site->ns) >= MOSTLY)
        return true;
    if (!row->drives)
        return false;
    /* A lock in a line of the user's is most likely one that they share among threads. */
    if (site->on_lock)
        return !vp_is_users(summary, summary->stacks[site->stack].vm);
    uint64_t other_ns = row->life_ns - site->ns,
             beside_other_ns = self->threads[site->row].beside_work_ns - site->beside_work_ns;
    /* Workers also start and end while their parent is busy. That is no evidence against a library
     * that sleeps, which it seldom does but to poll for them. */
    const vp_function *call =
        &summary->profile->functions.items[vp_function_of_stack(summary, site->stack)];
    bool polls =
        strstr(call->name, "sleep") && !vp_is_users(summary, summary->stacks[site->stack].vm);
    return other_ns > row->life_ns / 100 &&
           vp_share_of(beside_other_ns, other_ns) < beside * (polls ? 0.9 : 0.5);
}

/* The lines under which a library calls the user's code back, as a server's loop does. */
static bool *find_lines_that_call_back(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    bool *calls_back = vp_summary_alloc(summary, profile->frames.count, sizeof *calls_back);
    for (size_t id = 1; calls_back && id < profile->stacks.count; id++) {
        vp_stack_facts caller = summary->stacks[profile->stacks.items[id].parent];
        if (vp_is_users(summary, profile->stacks.items[id].frame) &&
            !vp_is_users(summary, caller.vm))
            calls_back[caller.own] = true;
    }
    return calls_back;
}

static void correct_reasons(analysis *self) {
    vp_summary *summary = self->summary;
    bool *calls_back = find_lines_that_call_back(summary), has_handler_threads = false;
    for (size_t row = 0; row < summary->threads.count; row++)
        has_handler_threads |= row_at(self, row)->runs_users_code && !row_at(self, row)->drives;
    for (size_t i = 0; calls_back && i < self->sites.count; i++) {
        sleep_site *site = &self->sites.items[i];
        const vp_thread_row *row = row_at(self, site->row);
        vp_id line = summary->stacks[site->stack].vm;
        bool in_users = vp_is_users(summary, site->place);
        bool is_servers_loop =
            site->reason == VP_WAIT_EXTERNAL && vp_waits_for_events(summary, site->stack) &&
            (in_users ? !vp_is_users(summary, line) &&
                            (calls_back[site->place] ||
                             (row->drives && has_handler_threads && site->ns > row->life_ns / 2))
                      : !row->drives);
        /* A thread that sleeps with no VM frame is a native worker, such as those of BLAS. */
        bool is_native_worker = !line && (!row->is_main || row->only_joins);
        /* What a library's thread waits for on a lock that nobody holds is to be handed work. */
        bool awaits_job = site->reason == VP_WAIT_CONTENDED && !site->has_holder && !in_users &&
                          line && !row->drives;
        if (is_servers_loop || is_native_worker || awaits_job ||
            summary->processes.items[row->process_row].is_launcher)
            site->reason = VP_WAIT_NO_WORK;
        else if (site->reason <= VP_WAIT_EXTERNAL && waits_for_workers(self, site))
            site->reason = VP_WAIT_JOINING;
    }
    free(calls_back);
}

static void add_driver_wait(analysis *self, const vp_sample *sample, vp_thread_wait *wait,
                            sleep_site *site) {
    if (row_at(self, wait->row)->drives && site->reason != VP_WAIT_EXTERNAL) {
        vp_timeline_add(&self->timelines[DRIVER_WAITS], sample);
        self->driver_waited_until_ns = VP_MAX(self->driver_waited_until_ns, sample->time_ns);
    }
}

/* Makes each level the share of the drivers that were busy with affairs of their own. */
static void finish_driver_waits(analysis *self) {
    vp_timeline *driving = &self->timelines[DRIVING], *waits = &self->timelines[DRIVER_WAITS];
    vp_timeline_find_levels(driving);
    vp_timeline_find_levels(waits);
    for (size_t step = 0; step < VP_TIMELINE_STEPS; step++)
        waits->levels[step] = driving->levels[step] > 1e-6
                                  ? VP_MAX(1 - waits->levels[step] / driving->levels[step], 0)
                                  : 0;
    vp_timeline_find_sums(waits);
}

static void weigh_awaiting(analysis *self, const vp_sample *sample, vp_thread_wait *wait,
                           sleep_site *site) {
    (void)wait;
    site->unawaited_ns += vp_timeline_weigh(&self->timelines[DRIVER_WAITS], sample);
}

/* A wait that holds the driver up must end before the driver goes on, and a helper's lasts to the
 * end of the run. Both ends are known only roughly, so the line is drawn halfway between them. */
static bool holds_driver_up(const analysis *self, const sleep_site *site) {
    uint64_t until_ns = self->driver_waited_until_ns, end_ns = self->driver_ended_ns;
    return site->unawaited_ns + site->beside_work_ns < site->ns / 2 &&
           (!until_ns || site->last_ns <= until_ns + (end_ns - until_ns) / 2);
}

/* `elsewhere_ns` is what all the threads that wait at this line did apart from that. */
static bool is_idle(const analysis *self, const sleep_site *site, uint64_t elsewhere_ns) {
    const vp_thread_row *row = row_at(self, site->row);
    const thread_facts *thread = &self->threads[site->row];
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

static void find_idle_sites(analysis *self) {
    vp_tally elsewhere = {&self->summary->failed};
    for (size_t i = 0; i < self->sites.count; i++) {
        const sleep_site *site = &self->sites.items[i];
        uint64_t life_ns = row_at(self, site->row)->life_ns;
        if (site->ns > life_ns / 2)
            vp_tally_add(&elsewhere, site->place, life_ns - site->ns);
    }
    for (size_t i = 0; i < self->sites.count; i++) {
        sleep_site *site = &self->sites.items[i];
        site->idle = is_idle(self, site, vp_tally_get(&elsewhere, site->place));
    }
    vp_tally_free(&elsewhere);
}

static bool is_costly(const sleep_site *site) {
    return !site->idle && site->reason == VP_WAIT_EXTERNAL;
}

static void add_costly_wait(analysis *self, const vp_sample *sample, vp_thread_wait *wait,
                            sleep_site *site) {
    if (is_costly(site) && !row_at(self, wait->row)->drives)
        vp_timeline_add(&self->timelines[COSTLY_WAITS], sample);
}

/* The time in which no worker runs is divided among those that wait. Each level becomes the part of
 * a wait that is left over, so that an input without times has all its waits count. */
static void finish_costly_waits(analysis *self) {
    vp_timeline *waits = &self->timelines[COSTLY_WAITS];
    vp_timeline_find_levels(waits);
    for (size_t step = 0; step < VP_TIMELINE_STEPS; step++) {
        double unused = 1 - self->timelines[WORK].levels[step];
        waits->levels[step] =
            waits->levels[step] > VP_MAX(unused, 1e-6) ? 1 - unused / waits->levels[step] : 0;
    }
    vp_timeline_find_sums(waits);
}

static void weigh_holding(analysis *self, const vp_sample *sample, vp_thread_wait *wait,
                          sleep_site *site) {
    if (row_at(self, wait->row)->drives && site->reason < VP_WAIT_JOINING)
        wait->held_ns += sample->weight_ns;
    else if (row_at(self, wait->row)->drives)
        wait->held_ns += sample->weight_ns - vp_timeline_weigh(&self->timelines[WORK], sample);
    else if (is_costly(site))
        wait->held_ns +=
            sample->weight_ns - vp_timeline_weigh(&self->timelines[COSTLY_WAITS], sample);
}

static void classify_sites(analysis *self) {
    uint64_t start_ns, end_ns;
    vp_profile_span(self->summary->profile, &start_ns, &end_ns);
    for (int i = 0; i < TIMELINES; i++)
        vp_timeline_begin(&self->timelines[i], start_ns, end_ns);
    add_work(self);
    finish_as_share(&self->timelines[WORK]);
    finish_as_share(&self->timelines[NATIVE_WORK]);
    visit_sleeps(self, measure_site);
    measure_threads(self);
    correct_reasons(self);
    visit_sleeps(self, add_driver_wait);
    finish_driver_waits(self);
    visit_sleeps(self, weigh_awaiting);
    find_idle_sites(self);
    visit_sleeps(self, add_costly_wait);
    finish_costly_waits(self);
    visit_sleeps(self, weigh_holding);
    for (size_t i = 0; i < self->waits->count; i++) {
        vp_thread_wait *wait = &self->waits->items[i];
        if (vp_is_asleep(wait->state)) {
            wait->reason = self->sites.items[self->site_of_wait[i]].reason;
            wait->idle = self->sites.items[self->site_of_wait[i]].idle;
        }
    }
}

void vp_classify_sleeps(vp_summary *summary, vp_thread_waits *waits, const vp_sleeps *sleeps) {
    analysis self = {summary,
                     waits,
                     sleeps,
                     vp_summary_alloc(summary, waits->count, sizeof *self.site_of_wait),
                     .threads =
                         vp_summary_alloc(summary, summary->threads.count, sizeof(thread_facts)),
                     .timelines = vp_summary_alloc(summary, TIMELINES, sizeof(vp_timeline)),
                     .is_partial = vp_has_note(summary->profile, VP_NOTE_FILTERED)};
    find_sites(&self);
    if (!summary->failed)
        classify_sites(&self);
    free(self.site_of_wait);
    vp_array_free(&self.sites);
    free(self.threads);
    free(self.timelines);
}
