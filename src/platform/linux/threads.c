#include "platform/threads.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "platform/linux/proc.h"

size_t vp_threads_count(void) {
    return vp_proc_count(AT_FDCWD, "/proc/self/task");
}

void vp_threads_list(void (*found)(uint64_t tid, void *context), void *context) {
    vp_proc_list(AT_FDCWD, "/proc/self/task", found, context);
}

void vp_own_thread_name(char name[VP_THREAD_NAME_SIZE]) {
    prctl(PR_GET_NAME, name);
}

uint64_t vp_thread_delay_ns(uint64_t tid) {
    char text[96];
    vp_proc_read_thread(tid, "schedstat", text, sizeof text);
    return vp_proc_parse_schedstat(text).delay_ns;
}

bool vp_thread_sleeps(uint64_t tid, vp_sleep *sleep) {
    char text[256];
    *sleep = (vp_sleep){0};
    /* A process that has changed its user may not read these files of its own. */
    if (!vp_proc_read_thread(tid, "syscall", text, sizeof text))
        return vp_proc_thread_state(tid) != 'R';
    return vp_proc_parse_syscall(text, sleep);
}

uint64_t vp_main_thread_id(void) {
    return (uint64_t)getpid();
}
