/* For the platforms on which the collector always runs on a thread, and nothing can attach. */
#include "platform/threads.h"
#include "recorder/attach_listener.h"
#include "recorder/collection.h"
#include "recorder/hooks.h"

const vp_collection *vp_choose_collection(vp_settings *settings, bool has_callbacks,
                                          vp_error *error) {
    (void)settings, (void)has_callbacks, (void)error;
    return &vp_thread_collection;
}

bool vp_is_leading_copy(void) {
    return true;
}

bool vp_listener_open(bool lasting, vp_error *error) {
    (void)lasting;
    return vp_fail(error, VP_ATTACH_IS_UNSUPPORTED);
}

bool vp_listener_close(void) {
    return false;
}

uint64_t vp_listener_thread(void) {
    return 0;
}

/* Only the collector's thread asks. */
size_t vp_own_thread_count(void) {
    return 1;
}

bool vp_thread_is_ours(uint64_t tid) {
    return tid == vp_thread_id();
}
