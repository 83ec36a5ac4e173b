#include "collector/linux/perf_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/system.h"
#include "walk/native/elf/jit_tables.h"

/* The collector has other processes to serve, so it reads no more than this of one's files. */
#define MOST_BYTES ((uint64_t)256 << 20)
enum { READ_SIZE = 512 << 10 };

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * VP_SECOND + (uint64_t)time.tv_nsec;
}

void vp_perf_files_open(vp_perf_files *self, vp_remote *process, uint32_t inner_pid) {
    /* File times and the start of a process are both rounded down to a tick. */
    const uint64_t rounding_ns = 20 * VP_MILLISECOND;
    char status[2048];
    struct timespec since_boot;
    vp_remote_read(process, 0, "status", status, sizeof status);
    const char *effective = strchr(vp_proc_status_field(status, "\nUid:"), '\t');
    self->user = effective ? (uint32_t)strtoul(effective, NULL, 10) : geteuid();
    self->inner_pid = inner_pid;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    uint64_t ticks = vp_remote_stat_number(process, VP_STAT_START_TIME);
    /* Of one that has ended meanwhile, we can trust only what was written just now. */
    self->started_ns = !ticks ? vp_unix_ns() - VP_SECOND
                              : vp_unix_ns() - nanoseconds(since_boot) - rounding_ns +
                                    ticks * (VP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void close_files(vp_perf_files *self) {
    if (self->map_file.fd)
        close(self->map_file.fd - 1);
    if (self->dump_file.fd)
        close(self->dump_file.fd - 1);
    self->map_file.fd = self->dump_file.fd = 0;
}

void vp_perf_files_free(vp_perf_files *self) {
    close_files(self);
    vp_perf_map_free(&self->map);
    vp_perf_map_free(&self->dump);
    free(self->dump_path);
}

void vp_perf_files_note_mapping(vp_perf_files *self, const char *path) {
    const char *name = vp_base_name(path);
    if (!self->dump_path && vp_starts_with(name, "jit-") && vp_ends_with(name, ".dump") &&
        strtoul(name + strlen("jit-"), NULL, 10) == self->inner_pid)
        self->dump_path = strdup(path);
}

/* Nobody deletes these files, so one may be that of an earlier process with the same id. */
static bool open_if_own(vp_perf_files *self, vp_followed_file *file, const char *path,
                        struct stat *status) {
    const char *located = file->fd       ? NULL
                          : self->remote ? vp_remote_locate(self->remote, path)
                                         : path;
    if (located && !stat(located, status) && S_ISREG(status->st_mode) &&
        (status->st_uid == self->user || !status->st_uid))
        file->fd = open(located, O_RDONLY | O_NONBLOCK | O_CLOEXEC) + 1;
    if (!file->fd || fstat(file->fd - 1, status))
        return false;
    if (status->st_nlink || file->size != (uint64_t)status->st_size)
        return true;
    close(file->fd - 1);
    *file = (vp_followed_file){.is_rewritten = true};
    return false;
}

/* Returns whether they are as they were. */
static bool reread_last_bytes(vp_followed_file *file) {
    uint8_t bytes[sizeof file->last_bytes] = {0};
    size_t size = VP_MIN(sizeof bytes, file->offset);
    bool same = pread(file->fd - 1, bytes, size, (off_t)(file->offset - size)) == (ssize_t)size &&
                !memcmp(bytes, file->last_bytes, sizeof bytes);
    memcpy(file->last_bytes, bytes, sizeof bytes);
    return same;
}

static void follow(vp_perf_files *self, vp_followed_file *file, const char *path, vp_perf_map *map,
                   uint64_t (*parse)(vp_perf_map *, vp_perf_input)) {
    struct stat status;
    if (!open_if_own(self, file, path, &status) ||
        (file->size == (uint64_t)status.st_size && file->changed_ns == nanoseconds(status.st_mtim)))
        return;
    file->size = (uint64_t)status.st_size;
    file->changed_ns = nanoseconds(status.st_mtim);
    if (file->changed_ns < self->started_ns) {
        file->offset = file->size;
    } else if (map == &self->map && !reread_last_bytes(file)) {
        file->offset = 0;
        file->is_rewritten = true;
    }
    uint8_t *bytes = malloc(READ_SIZE);
    while (bytes && file->offset < file->size && !map->is_full) {
        ssize_t size = pread(file->fd - 1, bytes, READ_SIZE, (off_t)file->offset);
        if (size <= 0)
            break;
        uint64_t used =
            parse(map, (vp_perf_input){bytes, (size_t)size, self->read_ns, vp_monotonic_ns(),
                                       file->offset, file->is_rewritten});
        if (!used && size < READ_SIZE)
            break;
        file->offset += used ? used : READ_SIZE; /* no line is that long */
        self->read_bytes += (uint64_t)size;
        map->is_full |= self->read_bytes > MOST_BYTES;
    }
    free(bytes);
    reread_last_bytes(file);
}

static void share_table(vp_perf_files *self, const vp_perf_block *block) {
    vp_jit_table table;
    if (!vp_perf_map_table(&self->dump, block, &table))
        return;
    vp_jit_tables_put(self->tables, &table);
    atomic_store(&self->hints->has_tables, true);
}

static void catch_up(vp_perf_files *self) {
    char path[32];
    uint64_t now = vp_monotonic_ns();
    size_t known = self->dump.blocks.count;
    snprintf(path, sizeof path, "/tmp/perf-%" PRIu32 ".map", self->inner_pid);
    follow(self, &self->map_file, path, &self->map, vp_perf_map_read);
    if (self->dump_path)
        follow(self, &self->dump_file, self->dump_path, &self->dump, vp_jitdump_read);
    if (!self->remote)
        close_files(self);
    self->read_ns = now;
    /* The newest code is the likeliest to run next. */
    size_t count = self->dump.blocks.count;
    for (size_t i = count - VP_MIN(count - known, (size_t)VP_JIT_TABLES / 2); i < count; i++)
        share_table(self, &self->dump.blocks.items[i]);
}

vp_perf_answer vp_perf_files_find(vp_perf_files *self, uint64_t address, vp_perf_moment moment,
                                  vp_perf_symbol *symbol) {
    if (moment.time_ns >= self->read_ns)
        catch_up(self);
    vp_perf_answer answer = vp_perf_map_find(&self->dump, address, moment, symbol);
    if (answer == VP_PERF_FOUND)
        share_table(self, symbol->block);
    bool in_map = answer == VP_PERF_MISSING;
    if (in_map)
        answer = vp_perf_map_find(&self->map, address, moment, symbol);
    if (answer == VP_PERF_FOUND)
        symbol->number = 2 * symbol->number + in_map;
    return answer;
}
