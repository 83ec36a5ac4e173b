/* Runs in the signal handler. */
/* For compilers that put the frame record at the top of a frame: all on x86-64, and Clang on ARM.
 */
#include "base/compiler.h"
#include "walk/native/registers.h"

VP_NOINLINE void vp_cursor_from_here(vp_cursor *cursor) {
    /* Asking for the frame's address makes the compiler keep a frame record. */
    const uintptr_t *record = __builtin_frame_address(0);
    vp_cursor_begin(cursor, vp_cpu_strip_signature(record[1]), (uintptr_t)(record + 2), false);
    vp_register_set(cursor, VP_FP, record[0]);
}
