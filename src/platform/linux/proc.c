/* Opening one costs several times what reading it does, so a private table keeps them open. */
#include "platform/linux/proc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/intern.h"
#include "platform/output.h"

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

typedef ssize_t reader(int fd, void *text, size_t capacity);

static size_t read_with(reader *read_file, const char *path, char *text, size_t capacity) {
    uint64_t hash = vp_hash_bytes(path, strlen(path));
    kept_file *slot = vp_descriptors_are_private() ? &kept[hash % VP_COUNT(kept)] : NULL;
    /* That of a thread which has ended fails, even if another now has its number. */
    ssize_t size =
        slot && slot->fd && slot->path_hash == hash ? read_file(slot->fd, text, capacity) : -1;
    if (size >= 0)
        return (size_t)size;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    size = read_file(fd, text, capacity);
    if (slot) {
        if (slot->fd)
            close(slot->fd);
        int copy = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_KEPT);
        *slot = (kept_file){hash, VP_MAX(copy, 0)};
    }
    close(fd);
    return (size_t)VP_MAX(size, 0);
}

static ssize_t read_text(int fd, void *text, size_t capacity) {
    return pread(fd, text, capacity, 0);
}

size_t vp_read_proc(const char *path, char *text, size_t capacity) {
    size_t size = read_with(read_text, path, text, capacity - 1);
    text[size] = 0;
    return size;
}

static ssize_t read_links(int fd, void *text, size_t capacity) {
    (void)text, (void)capacity;
    struct stat status;
    return fstat(fd, &status) ? -1 : (ssize_t)status.st_nlink;
}

size_t vp_proc_links(const char *path) {
    return read_with(read_links, path, NULL, 0);
}
