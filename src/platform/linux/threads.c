#include "platform/threads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"

size_t vp_threads_count(void) {
    return vp_proc_count_threads();
}

void vp_threads_list(void (*found)(uint64_t tid, void *context), void *context) {
    vp_proc_list_threads(found, context);
}

void vp_own_thread_name(char name[VP_THREAD_NAME_SIZE]) {
    prctl(PR_GET_NAME, name);
}

uint64_t vp_thread_delay_ns(uint64_t tid) {
    char text[96];
    vp_proc_read_thread(tid, "schedstat", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) : 0;
}

bool vp_thread_sleeps(uint64_t tid, vp_sleep *sleep) {
    /* "running", or "NUMBER ARGUMENTS... SP PC", without arguments in a page fault. */
    enum { MOST_WORDS = 9 };
    char text[256];
    *sleep = (vp_sleep){0};
    /* A process that has changed its user may not read these files of its own. */
    if (!vp_proc_read_thread(tid, "syscall", text, sizeof text))
        return vp_proc_thread_state(tid) != 'R';
    uint64_t words[MOST_WORDS];
    size_t count = 0;
    for (char *next = text, *end; count < MOST_WORDS; next = end) {
        words[count] = strtoull(next, &end, 0);
        if (end == next)
            break;
        count++;
    }
    if (count < 3)
        return false;
    sleep->sp = words[count - 2];
    sleep->pc = words[count - 1];
    sleep->futex = count == MOST_WORDS && words[0] == SYS_futex ? words[1] : 0;
    return true;
}

uint64_t vp_main_thread_id(void) {
    return (uint64_t)getpid();
}
