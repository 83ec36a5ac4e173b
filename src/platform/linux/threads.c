#include "platform/threads.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"

#define TASKS "/proc/self/task"

size_t vp_threads_count(void) {
    size_t links = vp_proc_links(TASKS);
    return links < 2 ? 0 : links - 2;
}

void vp_threads_list(void (*found)(uint64_t tid, void *context), void *context) {
    DIR *folder = opendir(TASKS);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            found(strtoull(entry->d_name, NULL, 10), context);
    closedir(folder);
}

static size_t read_task_file(uint64_t tid, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, TASKS "/%" PRIu64 "/%s", tid, name);
    return vp_read_proc(path, text, capacity);
}

void vp_own_thread_name(char name[VP_THREAD_NAME_SIZE]) {
    prctl(PR_GET_NAME, name);
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    size_t size = read_task_file(tid, "comm", name, VP_THREAD_NAME_SIZE);
    if (size)
        name[size - 1] = 0;
}

uint64_t vp_thread_delay_ns(uint64_t tid) {
    char text[96];
    read_task_file(tid, "schedstat", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) : 0;
}

/* For a process that has changed its user, and so may not read its own "syscall" files. */
static bool is_ready(uint64_t tid) {
    char text[128];
    read_task_file(tid, "stat", text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && !strncmp(name_end, ") R", 3);
}

bool vp_thread_sleeps(uint64_t tid, vp_sleep *sleep) {
    /* "running", or "NUMBER ARGUMENTS... SP PC", without arguments in a page fault. */
    enum { MOST_WORDS = 9 };
    char text[256];
    *sleep = (vp_sleep){0};
    if (!read_task_file(tid, "syscall", text, sizeof text))
        return !is_ready(tid);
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
