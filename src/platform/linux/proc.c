/* Opening one costs several times what reading it does, so a private table keeps them open. */
#include "platform/linux/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/intern.h"
#include "platform/output.h"
#include "platform/threads.h"

#define THREADS "/proc/self/task"

/* Under a low limit none is kept, since clocks and the output need the descriptors more. */
enum { LOWEST_KEPT = 512 };

typedef struct {
    uint64_t path_hash;
    int fd;
} kept_file;

static kept_file kept[128];

void vp_proc_forget(void) {
    memset(kept, 0, sizeof kept);
}

/* Returns what `use` does, or 0 if that is negative. */
static size_t use_file(const char *path, ssize_t (*use)(int fd, void *context), void *context) {
    uint64_t hash = vp_hash_bytes(path, strlen(path));
    kept_file *slot = vp_descriptors_are_private() ? &kept[hash % VP_COUNT(kept)] : NULL;
    /* That of a thread which has ended fails, even if another now has its number. */
    ssize_t result = slot && slot->fd && slot->path_hash == hash ? use(slot->fd, context) : -1;
    if (result >= 0)
        return (size_t)result;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    result = use(fd, context);
    if (slot) {
        if (slot->fd)
            close(slot->fd);
        int copy = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_KEPT);
        *slot = (kept_file){hash, VP_MAX(copy, 0)};
    }
    close(fd);
    return (size_t)VP_MAX(result, 0);
}

static ssize_t read_text(int fd, void *room) {
    return preadv(fd, room, 1, 0);
}

size_t vp_read_proc(const char *path, char *text, size_t capacity) {
    size_t size = use_file(path, read_text, &(struct iovec){text, capacity - 1});
    text[size] = 0;
    return size;
}

size_t vp_proc_read_thread(uint64_t tid, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, THREADS "/%" PRIu64 "/%s", tid, name);
    return vp_read_proc(path, text, capacity);
}

char vp_proc_thread_state(uint64_t tid) {
    char text[128]; /* "TID (NAME) STATE ..." */
    vp_proc_read_thread(tid, "stat", text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && name_end[1] ? name_end[2] : (char)0;
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    size_t size = vp_proc_read_thread(tid, "comm", name, VP_THREAD_NAME_SIZE);
    if (size)
        name[size - 1] = 0;
}

static ssize_t count_folders(int fd, void *unused) {
    (void)unused;
    struct stat status;
    return fstat(fd, &status) ? -1 : (ssize_t)status.st_nlink - 2;
}

size_t vp_proc_count_threads(void) {
    return use_file(THREADS, count_folders, NULL);
}

void vp_proc_list_threads(void (*found)(uint64_t tid, void *context), void *context) {
    DIR *folder = opendir(THREADS);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            found(strtoull(entry->d_name, NULL, 10), context);
    closedir(folder);
}
