/* Runs in the signal handler. */
#include <ucontext.h>

#include "walk/native/registers.h"

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const struct gpregs *saved = &((const ucontext_t *)ucontext)->uc_mcontext.mc_gpregs;
    vp_cursor_begin(cursor, saved->gp_elr, saved->gp_sp, true);
    for (unsigned number = 0; number < VP_RA; number++)
        vp_register_set(cursor, number, saved->gp_x[number]);
    vp_register_set(cursor, VP_RA, saved->gp_lr);
}
