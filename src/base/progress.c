#include "base/progress.h"

void (*vp_progress_listener)(const char *job, double share_done);

static struct {
    const char *job;
    uint64_t index, count;
} part = {"Working", 0, 1};

void vp_progress_part(const char *job, uint64_t index, uint64_t count) {
    if (!vp_progress_listener)
        return;
    part.job = job;
    part.index = index;
    part.count = count;
    vp_progress(0, 1);
}

void vp_progress(uint64_t done, uint64_t total) {
    if (vp_progress_listener && total)
        vp_progress_listener(part.job, ((double)part.index + (double)done / (double)total) /
                                           (double)part.count);
}
