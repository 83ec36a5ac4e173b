#include "collector/linux/remote_threads.h"

#include <fcntl.h>
#include <unistd.h>

typedef enum { SCHEDSTAT, SYSCALL } kept_file;
enum { LONGEST_LINE = 256 };

void vp_remote_threads_free(vp_remote_threads *self) {
    vp_map_free(&self->inner_ids);
    vp_map_free(&self->outer_ids);
}

typedef struct {
    vp_remote_threads *threads;
    void (*found)(vp_target_thread, void *);
    void *context;
} listing;

static void note_thread(uint64_t outer_id, void *context) {
    const listing *list = context;
    vp_remote_threads *self = list->threads;
    uint64_t tid = self->is_nested ? vp_map_get(&self->inner_ids, outer_id) : outer_id;
    if (!tid) {
        tid = vp_remote_inner_id(self->remote, outer_id);
        if (!tid)
            return;
        vp_map_put(&self->inner_ids, outer_id, tid);
        vp_map_put(&self->outer_ids, tid, outer_id);
    }
    if (list->found)
        list->found((vp_target_thread){tid, outer_id, VP_NO_SLOT}, list->context);
}

/* The count stays the same if one thread ends as another begins, but the next pass has dropped the
 * first. One that is idle is polled too seldom for that, so now and then we list them anyway. */
void vp_remote_threads_find(vp_remote_threads *self, size_t known,
                            void (*found)(vp_target_thread, void *), void *context) {
    enum { MOST_SKIPPED = 30 };
    if (vp_proc_count(self->remote->folder, "task") == known && !self->eager_listings &&
        ++self->skipped_listings < MOST_SKIPPED)
        return;
    self->eager_listings -= self->eager_listings != 0;
    self->skipped_listings = 0;
    vp_proc_list(self->remote->folder, "task", note_thread, &(listing){self, found, context});
}

static uint64_t outer_id_of(vp_remote_threads *self, vp_target_thread *thread) {
    if (thread->outer_id)
        return thread->outer_id;
    if (self->is_nested && !vp_map_get(&self->outer_ids, thread->tid))
        vp_proc_list(self->remote->folder, "task", note_thread, &(listing){self});
    return thread->outer_id =
               self->is_nested ? vp_map_get(&self->outer_ids, thread->tid) : thread->tid;
}

/* Half of our descriptors are left for new processes, and for perf clocks. */
static bool can_keep(int fd) {
    static long limit;
    limit = limit ? limit : sysconf(_SC_OPEN_MAX);
    return fd >= 0 && fd < limit / 2;
}

static bool read_kept(vp_remote_threads *self, vp_target_thread *thread, kept_file kind,
                      char text[LONGEST_LINE]) {
    static const char *const NAMES[] = {[SCHEDSTAT] = "schedstat", [SYSCALL] = "syscall"};
    int fd = thread->files[kind] - 1;
    if (fd < 0 && outer_id_of(self, thread))
        fd = vp_remote_open_file(self->remote, thread->outer_id, NAMES[kind], O_RDONLY);
    bool has_read = vp_proc_reread(fd, text, LONGEST_LINE);
    if (can_keep(fd))
        thread->files[kind] = fd + 1;
    else if (fd >= 0)
        close(fd);
    return has_read;
}

/* The kernel adds to a running thread's time only now and then, so its turns on a CPU count too. */
uint64_t vp_remote_thread_cpu_ns(vp_remote_threads *self, vp_target_thread *thread) {
    char text[LONGEST_LINE];
    if (!read_kept(self, thread, SCHEDSTAT, text))
        return 0;
    vp_schedstat counts = vp_proc_parse_schedstat(text);
    return counts.cpu_ns + counts.turns + 1;
}

uint64_t vp_remote_thread_delay_ns(vp_remote_threads *self, vp_target_thread *thread) {
    char text[LONGEST_LINE];
    return read_kept(self, thread, SCHEDSTAT, text) ? vp_proc_parse_schedstat(text).delay_ns : 0;
}

static char state_of(vp_remote_threads *self, const vp_target_thread *thread) {
    char text[LONGEST_LINE];
    vp_remote_read(self->remote, thread->outer_id, "stat", text, sizeof text);
    return *vp_proc_stat_field(text, VP_STAT_STATE);
}

/* A process that has made itself undumpable hides where its threads sleep, but not that they do. */
bool vp_remote_thread_sleeps(vp_remote_threads *self, vp_target_thread *thread, vp_sleep *sleep) {
    char text[LONGEST_LINE];
    if (read_kept(self, thread, SYSCALL, text))
        return vp_proc_parse_syscall(text, sleep);
    char state = state_of(self, thread);
    *sleep = (vp_sleep){.outside_call = state == 'Z'};
    return state && state != 'R';
}

void vp_remote_thread_name(vp_remote_threads *self, vp_target_thread *thread,
                           char name[VP_THREAD_NAME_SIZE]) {
    size_t length = outer_id_of(self, thread) ? vp_remote_read(self->remote, thread->outer_id,
                                                               "comm", name, VP_THREAD_NAME_SIZE)
                                              : 0;
    name[length ? length - 1 : 0] = 0;
}

bool vp_remote_thread_is_stopped(vp_remote_threads *self, vp_target_thread *thread) {
    char state = state_of(self, thread);
    return state == 'T' || state == 't';
}

vp_switches vp_remote_thread_switches(vp_remote_threads *self, vp_target_thread *thread) {
    char status[8192];
    vp_remote_read(self->remote, thread->outer_id, "status", status, sizeof status);
    return vp_proc_parse_switches(status);
}

void vp_remote_thread_release(vp_remote_threads *self, vp_target_thread *thread) {
    for (size_t i = 0; i < VP_COUNT(thread->files); i++)
        if (thread->files[i])
            close(thread->files[i] - 1);
    /* Where threads come and go unannounced, their count says little. */
    enum { EAGER_LISTINGS = 8 };
    if (thread->slot == VP_NO_SLOT)
        self->eager_listings = EAGER_LISTINGS;
    vp_map_remove(&self->inner_ids, thread->outer_id);
    vp_map_remove(&self->outer_ids, thread->tid);
}
