/* Making profiles in tests. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define TEST_START_NS (1700000000ULL * VP_SECOND)

/* It starts at TEST_START_NS, samples at 1 kHz, and exits in order after `wall_ms`. */
vp_id build_process(vp_profile *profile, uint32_t pid, const char *command, uint64_t wall_ms);
vp_id build_thread(vp_profile *profile, vp_id process, const char *name);
/* Such as "main app.py:3;work app.py:9;deflate libz.so;[marker]", from root to leaf. */
vp_id build_stack(vp_profile *profile, const char *frames);
/* It follows the thread's last sample in time. Valid until the next one is built. */
vp_sample *build_sample(vp_profile *profile, vp_id thread, const char *frames, vp_state state,
                        uint64_t weight_ms);

/* A change by `allocated` and `held` MiB, in blocks of 1 KiB from Python's allocator. It marks the
 * process's heap as sampled. Valid until the next one is built. */
vp_heap_change *build_heap_change(vp_profile *profile, vp_id thread, const char *frames,
                                  uint64_t at_ms, int64_t allocated, int64_t held);

/* An output that collects what is written. */
typedef struct {
    vp_output output;
    vp_buffer bytes;
    size_t writes;
} collected_output;

collected_output collect_output(void);
