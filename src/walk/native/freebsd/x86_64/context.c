/* Runs in the signal handler. */
#include <ucontext.h>

#include "walk/native/registers.h"

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const mcontext_t *saved = &((const ucontext_t *)ucontext)->uc_mcontext;
    const int64_t values[VP_RA] = {saved->mc_rax, saved->mc_rdx, saved->mc_rcx, saved->mc_rbx,
                                   saved->mc_rsi, saved->mc_rdi, saved->mc_rbp, saved->mc_rsp,
                                   saved->mc_r8,  saved->mc_r9,  saved->mc_r10, saved->mc_r11,
                                   saved->mc_r12, saved->mc_r13, saved->mc_r14, saved->mc_r15};
    vp_cursor_begin(cursor, saved->mc_rip, saved->mc_rsp, true);
    for (unsigned number = 0; number < VP_RA; number++)
        vp_register_set(cursor, number, values[number]);
}
