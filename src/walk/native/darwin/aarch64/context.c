/* Runs in the signal handler. */
#include "platform/darwin/context.h"

#include <sys/ucontext.h>

#include "walk/native/registers.h"

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const arm_thread_state64_t *saved = &((const ucontext_t *)ucontext)->uc_mcontext->__ss;
    vp_cursor_begin(cursor, arm_thread_state64_get_pc(*saved), arm_thread_state64_get_sp(*saved),
                    true);
    for (unsigned number = 0; number < VP_FP; number++)
        vp_register_set(cursor, number, saved->__x[number]);
    vp_register_set(cursor, VP_FP, arm_thread_state64_get_fp(*saved));
    vp_register_set(cursor, VP_RA, arm_thread_state64_get_lr(*saved));
}

bool vp_is_between_calls(thread_act_t thread) {
    arm_thread_state64_t state;
    mach_msg_type_number_t count = ARM_THREAD_STATE64_COUNT;
    uint32_t code;
    return !thread_get_state(thread, ARM_THREAD_STATE64, (thread_state_t)&state, &count) &&
           !(vp_memory_copy(&code, arm_thread_state64_get_pc(state) - sizeof code, sizeof code) &&
             code == 0xd4001001); /* svc 0x80 */
}
