#include <sys/syscall.h>
#include <unistd.h>

#include "platform/threads.h"

static uintptr_t robust_list_of(uint64_t tid) {
    uintptr_t head = 0;
    size_t size;
    syscall(SYS_get_robust_list, (pid_t)tid, &head, &size);
    return head;
}

/* glibc tells the kernel of a list that lies at a fixed place in each thread's descriptor. */
uintptr_t vp_thread_handle_of(uint64_t tid) {
    uintptr_t theirs = robust_list_of(tid), ours = robust_list_of(0);
    return theirs && ours ? theirs - (ours - vp_thread_handle()) : 0;
}
