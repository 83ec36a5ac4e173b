#include "cli/push/sender.h"

#include "cli/push/pyroscope.h"
#include "cli/segments.h"
#include "platform/system.h"

/* The last try delays our exit, so it must end well before a service manager's patience does. */
#define LAST_TRY_NS (3 * VP_SECOND)
/* The pause doubles after each failure. Its limit is how late we may notice that an outage is over.
 */
#define FIRST_PAUSE_NS VP_SECOND
#define LONGEST_PAUSE_NS (60 * VP_SECOND)

/* False if the server should be left alone for a while. An outage is mentioned once. */
static bool send_due(vp_sender *self) {
    uint64_t complete = atomic_load(&self->complete);
    vp_paths segments = {0};
    vp_error error;
    bool reachable = complete <= self->passed || vp_list_segments(self->output, &segments, &error);
    for (size_t i = 0; reachable && i < segments.count; i++) {
        vp_segment segment = vp_segment_of(segments.items[i]);
        if (!segment.unsent || segment.stamp <= self->passed || segment.stamp > complete)
            continue;
        vp_push_result result =
            vp_push_file(&self->target, &self->output->folder, segments.items[i], &error);
        if (result != VP_PUSH_SENT && !self->failing)
            vp_complain(&error);
        self->failing = result != VP_PUSH_SENT;
        reachable = result != VP_PUSH_LATER;
        if (reachable)
            self->passed = segment.stamp;
    }
    vp_paths_free(&segments);
    return reachable;
}

/* Waits until the word is no longer `seen`, or the time is up. */
static void wait_for(atomic_uint *word, unsigned seen, uint64_t timeout_ns) {
    for (uint64_t now = vp_monotonic_ns(), end = now + timeout_ns;
         now < end && atomic_load(word) == seen; now = vp_monotonic_ns())
        vp_wait_on(word, seen, end - now);
}

static void work(void *context) {
    vp_sender *self = context;
    uint64_t pause_ns = FIRST_PAUSE_NS;
    for (bool last = false; !last;) {
        unsigned wakeups = atomic_load(&self->wakeups);
        last = atomic_load(&self->finishing);
        if (send_due(self)) {
            pause_ns = FIRST_PAUSE_NS;
            wait_for(&self->wakeups, wakeups, last ? 0 : LONGEST_PAUSE_NS);
        } else {
            wait_for(&self->finishing, false, pause_ns);
            pause_ns = VP_MIN(2 * pause_ns, LONGEST_PAUSE_NS);
        }
    }
    atomic_store(&self->finished, true);
    vp_wake_all(&self->finished);
}

bool vp_sender_start(vp_sender *self, vp_error *error) {
    self->worker = vp_worker_start(work, self, error);
    return self->worker;
}

void vp_sender_offer(vp_sender *self, uint64_t stamp) {
    atomic_store(&self->complete, stamp);
    atomic_fetch_add(&self->wakeups, 1);
    vp_wake_all(&self->wakeups);
}

void vp_sender_finish(vp_sender *self) {
    if (!self->worker)
        return;
    atomic_store(&self->finishing, true);
    vp_wake_all(&self->finishing);
    vp_sender_offer(self, atomic_load(&self->complete));
    wait_for(&self->finished, false, LAST_TRY_NS);
    vp_http_cancel(self->target.http);
    vp_worker_join(self->worker);
}
