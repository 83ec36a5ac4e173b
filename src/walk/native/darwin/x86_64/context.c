/* Runs in the signal handler. */
#include "platform/darwin/context.h"

#include <sys/ucontext.h>

#include "walk/native/registers.h"

void vp_cursor_from_signal(vp_cursor *cursor, const void *ucontext) {
    const x86_thread_state64_t *saved = &((const ucontext_t *)ucontext)->uc_mcontext->__ss;
    const uint64_t values[VP_RA] = {saved->__rax, saved->__rdx, saved->__rcx, saved->__rbx,
                                    saved->__rsi, saved->__rdi, saved->__rbp, saved->__rsp,
                                    saved->__r8,  saved->__r9,  saved->__r10, saved->__r11,
                                    saved->__r12, saved->__r13, saved->__r14, saved->__r15};
    vp_cursor_begin(cursor, saved->__rip, saved->__rsp, true);
    for (unsigned number = 0; number < VP_RA; number++)
        vp_register_set(cursor, number, values[number]);
}

bool vp_is_between_calls(thread_act_t thread) {
    x86_thread_state64_t state;
    mach_msg_type_number_t count = x86_THREAD_STATE64_COUNT;
    uint16_t code;
    return !thread_get_state(thread, x86_THREAD_STATE64, (thread_state_t)&state, &count) &&
           !(vp_memory_copy(&code, state.__rip - sizeof code, sizeof code) &&
             code == 0x050f); /* syscall */
}
