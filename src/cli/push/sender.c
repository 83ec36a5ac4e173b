#include "cli/push/sender.h"

#include "cli/pieces.h"
#include "cli/push/pyroscope.h"
#include "platform/system.h"

#define LAST_TRY_NS (3 * VP_SECOND)
#define FIRST_PAUSE_NS VP_SECOND
#define LONGEST_PAUSE_NS (60 * VP_SECOND)

/* False if the server should be left alone for a while. An outage is mentioned once. */
static bool send_due(vp_sender *self) {
    uint64_t whole = atomic_load(&self->whole);
    vp_paths pieces = {0};
    vp_error error;
    bool reachable = whole <= self->passed || vp_list_pieces(self->output, &pieces, &error);
    for (size_t i = 0; reachable && i < pieces.count; i++) {
        vp_piece piece = vp_piece_of(pieces.items[i]);
        if (!piece.unsent || piece.stamp <= self->passed || piece.stamp > whole)
            continue;
        vp_push_result result =
            vp_push_file(&self->target, &self->output->folder, pieces.items[i], &error);
        if (result != VP_PUSH_SENT && !self->failing)
            vp_complain(&error);
        self->failing = result != VP_PUSH_SENT;
        reachable = result != VP_PUSH_LATER;
        if (reachable)
            self->passed = piece.stamp;
    }
    vp_paths_free(&pieces);
    return reachable;
}

/* Until the word is no longer `seen`, or the time is up. */
static void wait_for(atomic_uint *word, unsigned seen, uint64_t timeout_ns) {
    for (uint64_t now = vp_monotonic_ns(), end = now + timeout_ns;
         now < end && atomic_load(word) == seen; now = vp_monotonic_ns())
        vp_wait_on(word, seen, end - now);
}

static void work(void *context) {
    vp_sender *self = context;
    uint64_t pause_ns = FIRST_PAUSE_NS;
    for (bool last = false; !last;) {
        unsigned news = atomic_load(&self->news);
        last = atomic_load(&self->finishing);
        if (send_due(self)) {
            pause_ns = FIRST_PAUSE_NS;
            wait_for(&self->news, news, last ? 0 : LONGEST_PAUSE_NS);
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
    atomic_store(&self->whole, stamp);
    atomic_fetch_add(&self->news, 1);
    vp_wake_all(&self->news);
}

void vp_sender_finish(vp_sender *self) {
    if (!self->worker)
        return;
    atomic_store(&self->finishing, true);
    vp_wake_all(&self->finishing);
    vp_sender_offer(self, atomic_load(&self->whole));
    wait_for(&self->finished, false, LAST_TRY_NS);
    vp_http_cancel(self->target.http);
    vp_worker_join(self->worker);
}
