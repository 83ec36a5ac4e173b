#include <sys/types.h>

#include <dlfcn.h>
#include <pthread_np.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/proc.h>
#include <sys/sysctl.h>
#include <sys/thr.h>
#include <sys/user.h>
#include <unistd.h>

#include "platform/memory.h"
#include "platform/portable/kernel.h"
#include "platform/threads.h"

/* To be freed; NULL on failure. */
static struct kinfo_proc *list_threads(size_t *count) {
    int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID | KERN_PROC_INC_THREAD, getpid()};
    size_t size = 0;
    sysctl(query, 4, NULL, &size, NULL, 0);
    size += size / 4 + 8 * sizeof(struct kinfo_proc); /* for those that start meanwhile */
    struct kinfo_proc *threads = malloc(size);
    *count = threads && !sysctl(query, 4, threads, &size, NULL, 0) ? size / sizeof *threads : 0;
    return threads;
}

static bool describe_thread(uint64_t tid, struct kinfo_proc *thread) {
    size_t count, index = 0;
    struct kinfo_proc *threads = list_threads(&count);
    while (index < count && (uint64_t)threads[index].ki_tid != tid)
        index++;
    if (index < count)
        *thread = threads[index];
    free(threads);
    return index < count;
}

void vp_kernel_threads(void (*found)(uint64_t tid, void *context), void *context) {
    size_t count;
    struct kinfo_proc *threads = list_threads(&count);
    for (size_t i = 0; i < count; i++)
        found((uint64_t)threads[i].ki_tid, context);
    free(threads);
}

bool vp_kernel_thread_runs(uint64_t tid) {
    struct kinfo_proc thread;
    return describe_thread(tid, &thread) && thread.ki_stat == SRUN;
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    struct kinfo_proc thread;
    if (describe_thread(tid, &thread))
        snprintf(name, VP_THREAD_NAME_SIZE, "%s%s", thread.ki_tdname, thread.ki_moretdname);
}

bool vp_kernel_interrupt(uint64_t tid, int signal) {
    return !thr_kill((long)tid, signal);
}

bool vp_kernel_is_main_thread(void) {
    return pthread_main_np() == 1;
}

/* The thread library describes its list for debuggers. Other threads change it meanwhile. */
uintptr_t vp_thread_handle_of(uint64_t tid) {
    enum { LONGEST_LIST = 1 << 16 };
    const int *next = dlsym(RTLD_DEFAULT, "_thread_off_next");
    const int *id = dlsym(RTLD_DEFAULT, "_thread_off_tid");
    uintptr_t link = (uintptr_t)dlsym(RTLD_DEFAULT, "_thread_list"), thread;
    long found;
    for (int count = 0; next && id && count < LONGEST_LIST; count++, link = thread + *next) {
        if (!vp_memory_copy(&thread, link, sizeof thread) ||
            !vp_memory_copy(&found, thread + *id, sizeof found))
            break;
        if ((uint64_t)found == tid)
            return thread;
    }
    return 0;
}
