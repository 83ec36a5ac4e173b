#include "platform/linux/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

size_t vp_proc_reread(int fd, char *text, size_t capacity) {
    ssize_t size = fd < 0 ? 0 : pread(fd, text, capacity - 1, 0);
    size_t length = (size_t)VP_MAX(size, 0);
    text[length] = 0;
    return length;
}

size_t vp_proc_read(int folder, const char *path, char *text, size_t capacity) {
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    size_t length = vp_proc_reread(fd, text, capacity);
    if (fd >= 0)
        close(fd);
    return length;
}

/* The program may close our descriptor meanwhile and open a file under its number, which we must
 * not close. Nobody else opens a file for reading with these flags. */
size_t vp_proc_read_thread(uint64_t tid, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%" PRIu64 "/%s", tid, name);
    enum { FLAGS = O_RDONLY | O_APPEND | O_NONBLOCK };
    int fd = open(path, FLAGS | O_CLOEXEC);
    size_t length = vp_proc_reread(fd, text, capacity);
    if (fd >= 0 && (fcntl(fd, F_GETFL) & (O_ACCMODE | FLAGS)) != FLAGS)
        return vp_proc_reread(-1, text, capacity);
    if (fd >= 0)
        close(fd);
    return length;
}

/* opendir() would call the program's malloc. */
bool vp_proc_list(int folder, const char *path, void (*found)(uint64_t id, void *context),
                  void *context) {
    typedef struct {
        uint64_t inode, offset;
        uint16_t size;
        uint8_t type;
        char name[];
    } entry;
    uint64_t room[512];
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (long size; (size = syscall(SYS_getdents64, fd, room, sizeof room)) > 0;)
        for (const char *at = (const char *)room; at < (const char *)room + size;
             at += ((const entry *)at)->size) {
            const char *name = ((const entry *)at)->name;
            if (*name >= '0' && *name <= '9')
                found(strtoull(name, NULL, 10), context);
        }
    close(fd);
    return true;
}

size_t vp_proc_count(int folder, const char *path) {
    struct stat status;
    return fstatat(folder, path, &status, 0) || status.st_nlink < 2 ? 0 : status.st_nlink - 2;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static vp_proc_mapping parse_mapping(char *line) {
    static const char DELETED[] = " (deleted)";
    vp_proc_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.executable = line[3] == 'x';
    mapping.offset = strtoull(line + strlen(" r-xp"), &line, 16);
    line += 1 + strcspn(line + 1, " ");
    mapping.inode = strtoull(line, &line, 10);
    if (vp_ends_with(line, DELETED))
        line[strlen(line) - strlen(DELETED)] = 0;
    mapping.path = line + strspn(line, " ");
    return mapping;
}

void vp_proc_list_mappings(int folder, const char *path,
                           bool (*found)(const vp_proc_mapping *mapping, void *context),
                           void *context) {
    char text[2 * VP_MAX_NAME];
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    bool goes_on = true;
    size_t kept = 0;
    for (ssize_t size; goes_on && (size = read(fd, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + size;
        for (char *stop; goes_on && (stop = memchr(line, '\n', (size_t)(end - line)));
             line = stop + 1) {
            *stop = 0;
            vp_proc_mapping mapping = parse_mapping(line);
            goes_on = found(&mapping, context);
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    close(fd);
}

const char *vp_proc_status_field(const char *status, const char *key) {
    const char *found = strstr(status, key);
    return found ? found + strlen(key) + 1 : "";
}

uint64_t vp_proc_status_number(const char *status, const char *key) {
    return strtoull(vp_proc_status_field(status, key), NULL, 10);
}

/* The second field is the name in parentheses, which may hold any character. */
const char *vp_proc_stat_field(const char *stat, vp_stat_field field) {
    const char *at = strrchr(stat, ')');
    for (unsigned passed = 2; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

vp_schedstat vp_proc_parse_schedstat(const char *text) {
    char *next;
    vp_schedstat times = {.cpu_ns = strtoull(text, &next, 10)};
    times.delay_ns = strtoull(next, &next, 10);
    times.turns = strtoull(next, NULL, 10);
    return times;
}

vp_switches vp_proc_parse_switches(const char *status) {
    return (vp_switches){vp_proc_status_number(status, "\nvoluntary_ctxt_switches:"),
                         vp_proc_status_number(status, "\nnonvoluntary_ctxt_switches:")};
}

/* "running", or "NUMBER ARGUMENTS... SP PC", without arguments outside a system call. */
bool vp_proc_parse_syscall(const char *text, vp_sleep *sleep) {
    enum { MOST_WORDS = 9 };
    uint64_t words[MOST_WORDS];
    size_t count = 0;
    for (char *end; count < MOST_WORDS; text = end) {
        words[count] = strtoull(text, &end, 0);
        if (end == text)
            break;
        count++;
    }
    if (count < 3)
        return false;
    *sleep = (vp_sleep){.pc = words[count - 1],
                        .sp = words[count - 2],
                        .futex = count == MOST_WORDS && words[0] == SYS_futex ? words[1] : 0,
                        .outside_call = count < MOST_WORDS};
    return true;
}

uint64_t vp_proc_parse_resident_bytes(const char *text) {
    return strtoull(text + strcspn(text, " "), NULL, 10) * (uint64_t)getpagesize();
}

char vp_proc_thread_state(uint64_t tid) {
    char text[128];
    vp_proc_read_thread(tid, "stat", text, sizeof text);
    return *vp_proc_stat_field(text, VP_STAT_STATE);
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    size_t size = vp_proc_read_thread(tid, "comm", name, VP_THREAD_NAME_SIZE);
    if (size)
        name[size - 1] = 0;
}
