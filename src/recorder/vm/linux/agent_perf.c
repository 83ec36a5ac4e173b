/* The two files through which perf learns of generated code. No descriptor is kept between writes,
 * since the program may close it and give its number to a file of its own. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "platform/linux/proc.h"
#include "platform/memory.h"
#include "recorder/vm/linux/agents.h"

/* Another JIT in the process, such as that of `python -X perf`, uses the same names. A map is a
 * list of lines, which both can add to. A jitdump has one header and one count of loads, so it can
 * have only one writer. */
typedef struct {
    bool can_be_shared;
    char path[PATH_MAX + 32];
    dev_t device;
    ino_t inode;
    off_t size; /* after our last write */
} agent_file;

static uint64_t ns_of(struct timespec time) {
    return (uint64_t)time.tv_sec * VP_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t ns_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return ns_of(now);
}

/* In Unix time, and a little early, since a file's times lag by up to a tick. 0 if unknown. */
static uint64_t process_start_ns(void) {
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    char text[1024];
    vp_proc_read(AT_FDCWD, "/proc/self/stat", text, sizeof text);
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    uint64_t since_boot_ns =
        strtoull(field, NULL, 10) * (VP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return ns_on(CLOCK_REALTIME) - ns_on(CLOCK_BOOTTIME) + since_boot_ns - 20 * VP_MILLISECOND;
}

/* Anything else was left by an earlier process of this pid, or put there by another user. */
static bool is_of_this_process(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() && status->st_nlink == 1 &&
           ns_of(status->st_mtim) >= process_start_ns();
}

static bool is_as_we_left_it(const agent_file *file, const struct stat *status) {
    return status->st_dev == file->device && status->st_ino == file->inode &&
           (file->can_be_shared || status->st_size == file->size);
}

/* The name can be guessed and the folder is shared, so a file is checked again once it is open. */
static int claim(agent_file *file, vp_error *error) {
    struct stat status;
    bool is_in_use = !lstat(file->path, &status) && is_of_this_process(&status) &&
                     (file->can_be_shared || !is_as_we_left_it(file, &status));
    if (!is_in_use)
        unlink(file->path);
    int flags = is_in_use && file->can_be_shared ? O_NOFOLLOW | O_NONBLOCK : O_CREAT | O_EXCL;
    int fd = open(file->path, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd >= 0 && !fstat(fd, &status) && (!is_in_use || is_of_this_process(&status))) {
        file->device = status.st_dev;
        file->inode = status.st_ino;
        file->size = status.st_size;
        return fd;
    }
    vp_fail_system(error, is_in_use ? "another JIT in this process writes %s" : "cannot create %s",
                   file->path);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool append_to(int fd, agent_file *file, const vp_buffer *record) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    errno = ESTALE;
    if (!is_as_we_left_it(file, &status))
        return false;
    off_t before = status.st_size;
    for (size_t done = 0; done < record->size;) {
        ssize_t written = write(fd, record->bytes + done, record->size - done);
        if (written < 0) {
            /* Half a record would hide all later ones, but another writer's lines must stay. */
            int cause = errno;
            if (fstat(fd, &status) || status.st_size != before + (off_t)done ||
                !ftruncate(fd, before))
                errno = cause;
            return false;
        }
        done += (size_t)written;
    }
    file->size = before + (off_t)record->size;
    return true;
}

/* Frees `record`. */
static bool append(agent_file *file, vp_buffer *record, vp_error *error) {
    int fd = open(file->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool done = record->failed ? vp_fail_memory(error)
                               : (fd >= 0 && append_to(fd, file, record)) ||
                                     vp_fail_system(error, "cannot write to %s", file->path);
    if (fd >= 0)
        close(fd);
    vp_buffer_free(record);
    return done;
}

static agent_file map = {.can_be_shared = true};

static bool open_map(vp_error *error) {
    snprintf(map.path, sizeof map.path, "/tmp/perf-%d.map", getpid());
    int fd = claim(&map, error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static bool add_to_map(const vp_agent_code *code, vp_error *error) {
    vp_buffer line = {0};
    vp_buffer_printf(&line, "%" PRIxPTR " %zx %s\n", (uintptr_t)code->start, code->size,
                     code->name);
    return append(&map, &line, error);
}

const vp_agent vp_perf_map_agent = {.name = "perf map", .open = open_map, .add = add_to_map};

enum { DUMP_MAGIC = 0x4A695444, DUMP_VERSION = 1, DUMP_HEADER_SIZE = 40 };
enum { RECORD_LOAD = 0, RECORD_LINES = 2, RECORD_CLOSE = 3 };

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static agent_file dump;
static void *marker; /* perf finds the file by this mapping */
static uint64_t loads;

static void add_words(vp_buffer *record, uint32_t first, uint32_t second) {
    vp_buffer_add(record, (uint32_t[]){first, second}, 2 * sizeof first);
}

static void add_long(vp_buffer *record, uint64_t value) {
    vp_buffer_add(record, &value, sizeof value);
}

static void add_time(vp_buffer *record) {
    add_long(record, ns_on(CLOCK_MONOTONIC));
}

static size_t begin_record(vp_buffer *record, uint32_t kind) {
    size_t start = record->size;
    add_words(record, kind, 0);
    add_time(record);
    return start;
}

static void end_record(vp_buffer *record, size_t start) {
    uint32_t size = (uint32_t)(record->size - start);
    if (!record->failed)
        memcpy(record->bytes + start + sizeof size, &size, sizeof size);
}

static void unmark(void) {
    if (marker)
        munmap(marker, VP_PAGE);
    marker = NULL;
}

static bool open_dump(vp_error *error) {
    unmark();
    const char *wanted = secure_getenv("JITDUMPDIR");
    char folder[PATH_MAX];
    if (!realpath(wanted && *wanted ? wanted : "/tmp", folder))
        return vp_fail_system(error, "cannot use %s for a jitdump", wanted ? wanted : "/tmp");
    snprintf(dump.path, sizeof dump.path, "%s/jit-%d.dump", folder, getpid());
    int fd = claim(&dump, error);
    if (fd < 0)
        return false;
    vp_buffer header = {0};
    add_words(&header, DUMP_MAGIC, DUMP_VERSION);
    add_words(&header, DUMP_HEADER_SIZE, __ehdr_start.e_machine);
    add_words(&header, 0, (uint32_t)getpid());
    add_time(&header);
    add_long(&header, 0);
    if (append(&dump, &header, error)) {
        void *mapped = mmap(NULL, VP_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
        if (mapped == MAP_FAILED)
            vp_fail_system(error, "cannot map %s as executable", dump.path);
        else
            marker = mapped;
    }
    close(fd);
    if (!marker)
        unlink(dump.path);
    return marker != NULL;
}

static void add_line(vp_buffer *record, uintptr_t address, const vp_agent_line *line) {
    add_long(record, address);
    add_words(record, line->line, 0);
    vp_buffer_add(record, line->file, strlen(line->file) + 1);
}

static bool add_to_dump(const vp_agent_code *code, vp_error *error) {
    vp_buffer record = {0};
    uintptr_t address = (uintptr_t)code->start;
    if (code->line_count) {
        size_t start = begin_record(&record, RECORD_LINES);
        add_long(&record, address);
        add_long(&record, code->line_count + 1);
        for (size_t i = 0; i < code->line_count; i++)
            add_line(&record, code->lines[i].address, &code->lines[i]);
        /* perf's table ends at its last row. */
        add_line(&record, address + code->size, &code->lines[code->line_count - 1]);
        end_record(&record, start);
    }
    size_t start = begin_record(&record, RECORD_LOAD);
    add_words(&record, (uint32_t)getpid(), (uint32_t)syscall(SYS_gettid));
    add_long(&record, address);
    add_long(&record, address);
    add_long(&record, code->size);
    add_long(&record, ++loads);
    vp_buffer_add(&record, code->name, strlen(code->name) + 1);
    uint8_t *bytes = vp_buffer_room(&record, code->size);
    if (bytes) {
        if (!vp_memory_copy(bytes, address, code->size))
            memset(bytes, 0, code->size); /* code that cannot be read still gets its name */
        record.size += code->size;
    }
    end_record(&record, start);
    return append(&dump, &record, error);
}

static bool close_dump(vp_error *error) {
    unmark();
    vp_buffer record = {0};
    end_record(&record, begin_record(&record, RECORD_CLOSE));
    return append(&dump, &record, error);
}

const vp_agent vp_jitdump_agent = {
    .name = "jitdump", .open = open_dump, .add = add_to_dump, .close = close_dump};
