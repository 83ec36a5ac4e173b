/* Runs in the signal handler. */
#include "walk/walk.h"

vp_step vp_walk_generated(vp_walk *walk, vp_cursor *cursor, vp_raw_frame *frame) {
    *frame = vp_raw(VP_RAW_NATIVE, 0, VP_MARK_GENERATED);
    return vp_cursor_is_code(cursor, &walk->memory) ? VP_STEP_LOST : VP_STEP_NO_MODULE;
}

vp_step vp_walk_frame_pointer(vp_walk *walk, vp_cursor *cursor) {
    (void)walk, (void)cursor;
    return VP_STEP_LOST;
}
