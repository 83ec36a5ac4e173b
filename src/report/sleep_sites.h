/* The steps of vp_classify_sleeps(), and what they share. A driver is a thread that `drives`. */
#pragma once

#include "report/parts.h"
#include "report/thread_waits.h"
#include "report/timeline.h"

/* One thread's sleeping under one line, for one reason. */
typedef struct {
    uint32_t row;
    vp_id place, stack;
    vp_wait_reason reason;
    bool on_lock, has_holder, idle;
    uint64_t ns, first_ns, last_ns;
    uint64_t beside_work_ns, beside_native_work_ns; /* while a thread that is no driver was busy */
    uint64_t unawaited_ns;                          /* while the driver did not wait for others */
} vp_sleep_site;

/* What is known of one thread's sleeping as a whole. */
typedef struct {
    uint32_t longest;        /* the place of its longest site, plus one */
    uint64_t beside_work_ns; /* of its whole life; known only for a driver */
    uint64_t cpu_between_ns; /* from the start of that site's first sleep to the end of its last */
} vp_sleeper;

typedef struct {
    vp_summary *summary;
    vp_thread_waits *waits;
    const vp_sleeps *sleeps;
    uint32_t *site_of_wait;
    VP_ARRAY(vp_sleep_site) sites;
    vp_sleeper *threads;      /* by row */
    vp_timeline work;         /* whether any thread but the drivers was busy */
    vp_timeline native_work;  /* likewise, for the threads of native libraries */
    vp_timeline driving;      /* how many drivers were alive */
    vp_timeline driver_waits; /* how many of them waited for other threads or processes */
    vp_timeline costly_waits; /* how many other threads waited for the world outside */
    uint64_t driver_waited_until_ns, driver_ended_ns;
} vp_sleep_analysis;

/* Finds the sites, and measures what went on while they slept. */
void vp_measure_sleeps(vp_sleep_analysis *self);
/* A stack does not always tell why a thread sleeps. What the other threads do meanwhile may. */
void vp_correct_reasons(vp_sleep_analysis *self);

typedef void vp_sleep_visitor(vp_sleep_analysis *self, const vp_sample *sample,
                              vp_sleep_site *site);
void vp_visit_sleeps(vp_sleep_analysis *self, vp_sleep_visitor *visit);

static inline const vp_thread_row *vp_row_at(const vp_sleep_analysis *self, uint32_t row) {
    return &self->summary->threads.items[row];
}
