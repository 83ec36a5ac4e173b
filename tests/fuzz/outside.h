/* Starts a program, and reads it with the walkers as a collector in another process does. */
#pragma once

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "walk/detect.h"

typedef struct {
    vp_walker *walker;
    vmprof_code_info info;
} described_code;

typedef struct {
    uintptr_t low, high;
    bool begins_file;
    char path[256];
} mapping;

typedef struct {
    uint64_t tid;
    uintptr_t sp, futex;
    bool asleep;
} thread_place;

typedef struct {
    vp_memory_source source; /* first, so that a read can get from that to this */
    pid_t pid;
    int memory_fd, input_fd;
    FILE *output;
    size_t reads;
    VP_ARRAY(mapping) mappings;

    vp_walkers walkers;
    vp_error problem;
    VP_ARRAY(described_code) codes;
    char thread_name[VMPROF_THREAD_NAME_SIZE];
    vp_buffer text; /* what has been found, as lines whose fields are separated by tabs */
    vp_code_cache cache;
    uint8_t copies[VP_CACHED_PAGES][VP_PAGE];
    vp_walk walk;
    vp_raw_frame frames[VP_MAX_FRAMES];
} target;

static inline void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        abort();
    }
}

static inline bool read_process(vp_memory_source *self, void *into, uintptr_t address,
                                size_t size) {
    target *process = (target *)self;
    process->reads++;
    return pread(process->memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

/* The program says that it is ready by a line on its output. */
static inline void await_line(target *process, char *line, int size) {
    require(fgets(line, size, process->output), "the program's line");
}

static inline target *start_target(char *const *command, char *line, int size) {
    target *process = calloc(1, sizeof *process);
    int input[2], output[2];
    require(process && !pipe2(input, O_CLOEXEC) && !pipe2(output, O_CLOEXEC), "pipe");
    process->pid = fork();
    if (!process->pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execvp(command[0], command); /* NOLINT(clang-analyzer-optin.taint.GenericTaint) */
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    process->input_fd = input[1];
    process->output = fdopen(output[0], "r");
    require(process->output, "fdopen");
    await_line(process, line, size);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", process->pid);
    process->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    require(process->memory_fd >= 0, path);
    process->source.copy = read_process;
    return process;
}

static inline void end_target(target *process) {
    kill(process->pid, SIGKILL);
    while (waitpid(process->pid, NULL, __WALL) > 0) {
    }
    close(process->input_fd);
    fclose(process->output);
}

static inline void read_mappings(target *process) {
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", process->pid);
    FILE *maps = fopen(line, "r");
    require(maps, line);
    process->mappings.count = 0;
    while (fgets(line, sizeof line, maps)) {
        char *end;
        mapping found = {.low = strtoull(line, &end, 16)};
        found.high = strtoull(end + 1, &end, 16);
        const char *path = strchr(line, '/');
        found.begins_file = path && !strtoull(end + strlen(" rwxp "), NULL, 16);
        snprintf(found.path, sizeof found.path, "%.*s", path ? (int)strcspn(path, "\n") : 0,
                 path ? path : "");
        require(vp_array_push(&process->mappings, found), "memory");
    }
    fclose(maps);
}

static inline thread_place place_of(const target *process, uint64_t tid) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/task/%llu/syscall", process->pid,
             (unsigned long long)tid);
    FILE *file = fopen(text, "r");
    require(file && fgets(text, sizeof text, file), text);
    fclose(file);
    /* The call's number and its six arguments, unless it is in none; then sp and pc. */
    uint64_t words[9] = {0};
    size_t count = 0;
    for (char *next = text; count < VP_COUNT(words) && *next != '\n' && *next != 'r';)
        words[count++] = strtoull(next, &next, 0);
    return (thread_place){tid, count >= 3 ? words[count - 2] : 0,
                          words[0] == SYS_futex ? words[1] : 0, count == VP_COUNT(words)};
}

/* Waits until all its threads sleep, twice in a row in the same place. */
static inline size_t find_sleepers(const target *process, thread_place *places, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    size_t count = 0;
    memset(places, 0, capacity * sizeof *places);
    for (bool settled = false; !settled; usleep(20000)) {
        DIR *folder = opendir(path);
        require(folder, path);
        settled = true;
        count = 0;
        for (const struct dirent *entry; count < capacity && (entry = readdir(folder));) {
            if (entry->d_name[0] == '.')
                continue;
            thread_place now = place_of(process, strtoull(entry->d_name, NULL, 10));
            settled &= now.asleep && now.sp == places[count].sp && now.futex == places[count].futex;
            places[count++] = now;
        }
        closedir(folder);
    }
    return count;
}

static inline vmprof_code keep_code(vp_walk *walk, const void *object,
                                    const vmprof_code_info *info) {
    (void)object;
    target *process = walk->setup.context;
    described_code code = {walk->walker, *info};
    void *table = malloc(info->line_table_size + 1);
    require(table, "memory");
    code.info.line_table = memcpy(table, info->line_table, info->line_table_size);
    code.info.name = strdup(walk->walker->methods->full_name(walk->walker, info));
    code.info.file = strdup(info->file);
    require(vp_array_push(&process->codes, code), "memory");
    return (vmprof_code)process->codes.count;
}

static inline void ignore_retirement(vp_walk *walk, vmprof_code code) {
    (void)walk, (void)code;
}

static inline void keep_name(vp_walk *walk, const char *name) {
    target *process = walk->setup.context;
    snprintf(process->thread_name, sizeof process->thread_name, "%s", name);
}

/* Ends a line with the walk's stack, as in a .folded file. */
static inline void add_stack(target *process) {
    uint32_t depth = vp_walk_merge(&process->walk, process->frames);
    for (uint32_t i = 0; i < depth; i++) {
        vp_raw_frame frame = process->frames[i];
        vp_buffer_add_text(&process->text, i ? ";" : "");
        if (vp_raw_kind_of(frame) != VP_RAW_VM) {
            vp_buffer_add_text(&process->text, "[unknown frames]");
            continue;
        }
        const described_code *code = &process->codes.items[vp_raw_owner(frame) - 1];
        vp_buffer_add_text(&process->text, code->info.name);
        if (*code->info.file)
            vp_buffer_printf(
                &process->text, " (%s:%u)", code->info.file,
                code->walker->methods->line(code->walker, &code->info, (uint32_t)frame));
    }
    vp_buffer_add_byte(&process->text, '\n');
}

static inline void add_tasks(vp_walk *walk, uint32_t count) {
    target *process = walk->setup.context;
    vp_buffer_printf(&process->text, "tasks\t%u\t%zu\t", count, (size_t)walk->given.thread);
    add_stack(process);
}

static inline vp_walk *begin_walk(target *process, vmprof_walk given, uint64_t tid) {
    static const vp_walk_client CLIENT = {.describe = keep_code,
                                          .retire = ignore_retirement,
                                          .name_thread = keep_name,
                                          .found_tasks = add_tasks};
    vp_walk_setup setup = {.client = &CLIENT,
                           .context = process,
                           .walkers = &process->walkers,
                           .codes = &process->cache,
                           .source = &process->source,
                           .copies = process->copies};
    vp_walk_begin(&process->walk, &setup, &given, tid);
    return &process->walk;
}

static inline void find_walkers(target *process) {
    for (size_t i = 0; i < process->mappings.count; i++) {
        const mapping *file = &process->mappings.items[i];
        vp_walk *walk = begin_walk(process, (vmprof_walk){.asleep = true}, 0);
        Elf64_Ehdr header;
        vp_loaded_image image;
        vp_error problem;
        if (!file->begins_file ||
            !vp_memory_read(&walk->memory, file->low, &header, sizeof header) ||
            memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
            !vp_loaded_image_from_elf(&image, &walk->memory,
                                      header.e_type == ET_DYN ? file->low : 0,
                                      file->low + header.e_phoff, header.e_phnum, file->path))
            continue;
        vp_walker *walker = vp_walker_for(&image, walk, &problem);
        if (walker)
            require(vp_walkers_add(&process->walkers, walker), "too many walkers");
        else if (problem.message[0])
            process->problem = problem;
    }
}

static inline void forget_walkers(target *process) {
    for (unsigned i = 0; vp_walker_at(&process->walkers, i); i++)
        vp_walker_at(&process->walkers, i)->methods->free(vp_walker_at(&process->walkers, i));
    for (size_t i = 0; i < process->codes.count; i++) {
        free((void *)process->codes.items[i].info.name);
        free((void *)process->codes.items[i].info.file);
        free((void *)process->codes.items[i].info.line_table);
    }
    vp_array_free(&process->codes);
    vp_buffer_free(&process->text);
    memset(&process->walkers, 0, sizeof process->walkers);
    memset(&process->cache, 0, sizeof process->cache);
}

/* No native frames are read here, so this tells the walk by hand where the C stack is. */
static inline bool walk_thread(target *process, thread_place place, bool wants_name) {
    vp_walk *walk =
        begin_walk(process,
                   (vmprof_walk){.wait_address = place.futex,
                                 .asleep = place.asleep,
                                 .wants_name = wants_name,
                                 .wait = place.futex ? VMPROF_WAIT_LOCK : VMPROF_WAIT_OTHER},
                   place.tid);
    for (size_t i = 0; i < process->mappings.count; i++)
        if (place.sp >= process->mappings.items[i].low &&
            place.sp < process->mappings.items[i].high)
            walk->native = (vmprof_native_state){place.sp, process->mappings.items[i].high};
    process->thread_name[0] = 0;
    if (!vp_walk_thread(walk, NULL, !place.asleep)) {
        vp_buffer_add_text(&process->text, "lost\n");
        return false;
    }
    vp_buffer_printf(&process->text, "thread\t%s\t%zu\t%d\t%zu\t%llu\t", process->thread_name,
                     (size_t)walk->given.thread, walk->given.wait, (size_t)walk->given.holder,
                     (unsigned long long)walk->given.step);
    add_stack(process);
    return true;
}

static inline void scan_tasks(target *process) {
    vp_walker *walker;
    for (unsigned i = 0; (walker = vp_walker_at(&process->walkers, i)); i++)
        if (walker->methods->scan_tasks)
            vp_walk_tasks(begin_walk(process, (vmprof_walk){0}, 0), walker, true);
}
