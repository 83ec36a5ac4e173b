/* A thread's id is the name of its Mach port. */
#include "platform/threads.h"

#include <pthread.h>
#include <stdio.h>

#include "platform/darwin/context.h"
#include "platform/portable/kernel.h"

/* The system call itself. pthread_kill() takes a lock that the suspended thread may hold. */
int __pthread_kill(mach_port_t thread, int signal);

void vp_kernel_threads(void (*found)(uint64_t tid, void *context), void *context) {
    thread_act_array_t threads;
    mach_msg_type_number_t count;
    if (task_threads(mach_task_self(), &threads, &count))
        return;
    /* A name lasts as long as its thread, since the thread library holds it too. */
    for (mach_msg_type_number_t i = 0; i < count; i++) {
        found(threads[i], context);
        mach_port_deallocate(mach_task_self(), threads[i]);
    }
    vm_deallocate(mach_task_self(), (vm_address_t)threads, count * sizeof *threads);
}

static bool describe_thread(uint64_t tid, thread_extended_info_data_t *info) {
    mach_msg_type_number_t count = THREAD_EXTENDED_INFO_COUNT;
    return !thread_info((thread_act_t)tid, THREAD_EXTENDED_INFO, (thread_info_t)info, &count);
}

bool vp_kernel_thread_runs(uint64_t tid) {
    thread_extended_info_data_t info;
    return describe_thread(tid, &info) && info.pth_run_state == TH_STATE_RUNNING;
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    thread_extended_info_data_t info;
    if (describe_thread(tid, &info))
        snprintf(name, VP_THREAD_NAME_SIZE, "%.*s", (int)sizeof info.pth_name - 1, info.pth_name);
}

/* A thread that is held outside a call takes the signal before it can begin one. */
bool vp_kernel_interrupt(uint64_t tid, int signal) {
    thread_act_t thread = (thread_act_t)tid;
    if (thread_suspend(thread))
        return false;
    bool sent = vp_is_between_calls(thread) && !__pthread_kill(thread, signal);
    thread_resume(thread);
    return sent;
}

bool vp_kernel_is_main_thread(void) {
    return pthread_main_np();
}

uintptr_t vp_thread_handle_of(uint64_t tid) {
    return (uintptr_t)pthread_from_mach_thread_np((mach_port_t)tid);
}
