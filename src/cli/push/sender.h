/* Pushes the segments of a recording from a thread of its own, so that no server holds up rotation.
 */
#pragma once

#include <stdatomic.h>

#include "cli/push/push_target.h"
#include "platform/folder.h"
#include "platform/worker.h"

typedef struct {
    vp_push_target target;
    const vp_location *output;
    uint64_t passed;               /* the stamp of the last segment that needs no further try */
    atomic_uint_fast64_t complete; /* that of the last one that nobody writes to any more */
    atomic_uint wakeups, finishing, finished;
    bool failing;
    vp_worker *worker;
} vp_sender;

/* The caller has set the first three members. Older segments are another run's, with other tags. */
bool vp_sender_start(vp_sender *sender, vp_error *error);
void vp_sender_offer(vp_sender *sender, uint64_t stamp);
/* Gives what is left one more try, of a few seconds at most. */
void vp_sender_finish(vp_sender *sender);
