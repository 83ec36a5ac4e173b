/* The loop of a collector in a process of its own. */
#include "collector/linux/server.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/linux/pausing.h"
#include "platform/linux/pause.h"
#include "platform/linux/socket.h"
#include "platform/posix/children.h"
#include "platform/system.h"
#include "recorder/linux/clock_kind.h"
#include "recorder/linux/run_protocol.h"

/* While processes come thick and fast, we wake only this often to let them in. None waits for it.
 */
#define WELCOME_INTERVAL_NS (2 * VP_MILLISECOND)
/* How long a new program may take to load the recorder, once every other process has ended. */
#define LONGEST_ARRIVAL_NS (2 * VP_SECOND)
/* While the end is near, this is how often we look for it. */
#define ENDING_INTERVAL_NS (2 * VP_MILLISECOND)
/* A snapshot is a recording that seems to have begun this long ago, so that waits have a weight. A
 * thread that gets no CPU cannot pause, and is left out after the second time. */
#define SNAPSHOT_SPAN_NS (100 * VP_MILLISECOND)
#define LONGEST_SNAPSHOT_NS VP_SECOND

static struct {
    int pauses; /* a signalfd, for the threads that we have asked to pause; or -1 */
    uint64_t start_ns, welcomed_ns;
    bool is_finishing;      /* no more processes will come, but as children of the present ones */
    uint64_t answer_due_ns; /* of a request to finish; or 0 */
    VP_ARRAY(struct pollfd) awaited;
} loop = {-1};

static void send_answer(const vp_server *self, const vp_control_answer *answer) {
    if (self->control >= 0)
        send(self->control, answer, sizeof *answer, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void tell_user(void *context, const char *sentence) {
    /* Every process of a run tends to have the same trouble. */
    static vp_intern told;
    uint32_t count = vp_intern_count(&told);
    vp_control_answer remark = {.is_remark = true};
    vp_fail(&remark.error, "%s", sentence);
    if (vp_intern_add(&told, sentence, strlen(sentence)) > count)
        send_answer(context, &remark);
}

void vp_server_tell_of_failure(vp_server *self, const vp_error *error) {
    char line[sizeof error->message + 64];
    snprintf(line, sizeof line, "%s%s", error->message,
             self->kind == VP_SERVE_RUN && !loop.is_finishing ? "; the program runs on unprofiled"
                                                              : "");
    if (!self->told_of_failure)
        tell_user(self, line);
    self->told_of_failure = true;
}

static void sample_from_outside(void *context, vp_tracked_process *process) {
    (void)context;
    vp_pause_running_threads(process);
}

vp_collector *vp_server_collector(vp_server *self) {
    if (self->context.collector)
        return self->context.collector;
    vp_collector *collector =
        vp_collector_new(&self->settings, &self->context.clock, &self->file->output);
    if (!collector)
        return NULL;
    collector->context = self;
    collector->is_snapshot = self->kind == VP_SERVE_SNAPSHOT;
    collector->tell_user = tell_user;
    collector->sample_from_outside = self->kind == VP_SERVE_RUN ? NULL : sample_from_outside;
    if (self->kind == VP_SERVE_RUN && !(self->settings.flags & VP_PERF_IS_ALLOWED) &&
        vp_pause_spares_calls() && vp_pause_is_allowed())
        collector->interrupt_from_outside = vp_interrupt_paced_threads;
    return self->context.collector = collector;
}

void vp_server_close_collector(vp_server *self) {
    vp_error error;
    if (self->context.collector)
        vp_family_write_cpu_time(&self->family);
    if (self->context.collector && !vp_collector_close(self->context.collector, &error))
        vp_server_tell_of_failure(self, &error);
    self->context.collector = NULL;
}

static bool has_processes(const vp_server *self) {
    const vp_collector *collector = self->context.collector;
    return (collector && collector->processes.count) || self->family.members.count ||
           vp_server_has_relays(self);
}

static bool expects_processes(vp_server *self, uint64_t now) {
    vp_arrivals *arrivals = &self->context.arrivals;
    if ((arrivals->forks && now < arrivals->forked_ns + LONGEST_ARRIVAL_NS) ||
        (self->control < 0 && !self->has_had_process && now < loop.start_ns + LONGEST_ARRIVAL_NS))
        return true;
    for (size_t i = 0; i < VP_MIN(arrivals->spawned_count, VP_COUNT(arrivals->spawned)); i++) {
        if (now < arrivals->spawned[i].since_ns + LONGEST_ARRIVAL_NS &&
            vp_pid_is_alive(arrivals->spawned[i].pid))
            return true;
        arrivals->spawned[i].since_ns = 0;
    }
    return false;
}

static void rotate(vp_server *self, int output) {
    if (self->context.collector)
        vp_family_write_cpu_time(&self->family);
    vp_error error;
    vp_recording_file *next = &self->files[self->file == self->files];
    if (!vp_recording_file_open(next, VP_OPEN_DESCRIPTOR, "", output, &error)) {
        vp_server_tell_of_failure(self, &error);
    } else if (self->context.collector &&
               !vp_collector_rotate(self->context.collector, &next->output)) {
        vp_recording_file_close(next);
    } else {
        vp_recording_file_close(self->file);
        self->file = next;
        vp_server_rotate_relays(self);
    }
}

static bool attach(vp_server *self, const vp_control_request *request, vp_error *error) {
    uint64_t start_ns =
        vp_monotonic_ns() - (self->kind == VP_SERVE_SNAPSHOT ? SNAPSHOT_SPAN_NS : 0);
    if (!vp_remote_has_thread_clocks())
        return vp_fail(error, "this kernel does not tell how long its threads run (schedstat)");
    if (!vp_pause_is_allowed())
        return vp_fail(error, "a seccomp filter denies us ptrace: allow that, or start it with "
                              "`vmprof attachable -- COMMAND`");
    return (vp_server_collector(self) || vp_fail_memory(error)) &&
           vp_family_add(&self->family, request->pid, request->with_children, start_ns, error);
}

static void begin_finishing(vp_server *self) {
    loop.is_finishing = true;
    vp_server_welcome(self);
    if (self->kind != VP_SERVE_RUN || !self->context.collector)
        return;
    self->context.collector->command_has_ended = true;
    vp_collector_flush(self->context.collector);
    self->context.collector->command_has_ended = false;
}

static void obey(vp_server *self) {
    vp_control_request request;
    vp_control_answer answer = {0};
    int fds[VP_MOST_PASSED];
    if (vp_socket_receive(self->control, &request, sizeof request, fds) !=
        (ssize_t)sizeof request) {
        close(self->control);
        self->control = -1;
        if (!loop.is_finishing)
            begin_finishing(self);
        return;
    }
    if (request.kind == VP_ASK_FINISH) {
        loop.answer_due_ns = vp_monotonic_ns() + request.patience_ns;
        begin_finishing(self);
        return;
    }
    if (request.kind == VP_ASK_ROTATE) {
        rotate(self, fds[0]);
        close(fds[0]);
    } else if (request.kind == VP_ASK_ATTACH) {
        answer.failed = !attach(self, &request, &answer.error);
    }
    answer.has_processes = has_processes(self);
    send_answer(self, &answer);
}

static bool has_seen_every_thread(const vp_collector *collector) {
    for (size_t i = 0; i < collector->processes.count; i++) {
        const vp_tracked_process *process = collector->processes.items[i];
        for (size_t k = 0; k < process->threads.count; k++) {
            const vp_tracked_thread *thread = process->threads.items[k];
            if (!thread->wait.stack && !thread->stack && !thread->ended)
                return false;
        }
        if (!process->passed_ns)
            return false;
    }
    return true;
}

static bool is_done(vp_server *self, uint64_t now) {
    const vp_collector *collector = self->context.collector;
    if (!loop.is_finishing)
        return false;
    if (self->kind == VP_SERVE_SNAPSHOT && collector && self->control >= 0)
        return has_seen_every_thread(collector) || now > collector->start_ns + LONGEST_SNAPSHOT_NS;
    /* A process that we have just seen end may have had a child connect a moment before. */
    return self->kind != VP_SERVE_RUN || (!has_processes(self) && !expects_processes(self, now) &&
                                          !vp_server_welcome(self) && !has_processes(self));
}

static bool await(int fd) {
    return vp_array_push(&loop.awaited, ((struct pollfd){fd, POLLIN}));
}

static void sleep_until(vp_server *self, uint64_t due_ns) {
    enum { CONTROL, PAUSES, SOCKETS };
    uint64_t now = vp_monotonic_ns(), next_welcome_ns = loop.welcomed_ns + WELCOME_INTERVAL_NS;
    loop.awaited.count = 0;
    await(self->control);
    /* A thread that paused at once has left a signal too, which is not worth waking for. */
    await(vp_pause_is_pending() ? loop.pauses : -1);
    for (size_t i = 0; now >= next_welcome_ns && i < VP_COUNT(self->listeners); i++)
        await(self->listeners[i]);
    for (size_t i = 0; i < self->connections.count; i++)
        await(self->connections.items[i]->socket);
    if (now < next_welcome_ns)
        due_ns = VP_MIN(due_ns, next_welcome_ns);
    uint64_t ns = due_ns - VP_MIN(now, due_ns);
    struct pollfd *fds = loop.awaited.items;
    if (loop.awaited.count < SOCKETS ||
        ppoll(fds, loop.awaited.count,
              &(struct timespec){(time_t)(ns / VP_SECOND), (long)(ns % VP_SECOND)}, NULL) <= 0)
        return;
    struct signalfd_siginfo signal;
    if (fds[PAUSES].revents && read(loop.pauses, &signal, sizeof signal) > 0 &&
        self->context.collector)
        vp_sample_paused_threads(self->context.collector);
    bool has_callers = false;
    for (size_t i = SOCKETS; i < loop.awaited.count; i++)
        has_callers |= fds[i].revents != 0;
    if (has_callers && vp_server_welcome(self))
        loop.welcomed_ns = vp_monotonic_ns();
    if (fds[CONTROL].revents)
        obey(self);
}

/* Gives the time at which there will be more to do. */
static uint64_t collect(vp_server *self) {
    vp_collector *collector = self->context.collector;
    uint64_t now = vp_monotonic_ns();
    if (!collector)
        return now + (loop.is_finishing ? ENDING_INTERVAL_NS : 3600 * VP_SECOND);
    bool is_due = now >= collector->due_ns;
    uint64_t due_ns = vp_collector_run(collector);
    if (is_due && self->kind != VP_SERVE_RUN)
        vp_family_update(&self->family);
    if (collector->stream.sink->failed)
        vp_server_tell_of_failure(self, &collector->stream.sink->error);
    if (!loop.answer_due_ns && (!loop.is_finishing || has_processes(self)))
        return VP_MIN(due_ns, collector->due_ns);
    vp_collector_drop_ended(collector);
    return VP_MIN(due_ns, now + ENDING_INTERVAL_NS);
}

static void prepare_process(void) {
    sigset_t signals;
    sigfillset(&signals);
    /* A service manager that stops a run signals all of its processes, and we must outlast them. */
    sigprocmask(SIG_SETMASK, &signals, NULL);
    vp_set_process_name("vmprof-collect");
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* On a crowded machine, polls would otherwise tend to come when the program sleeps. */
    vp_pause_prepare();
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    loop.pauses = signalfd(-1, &signals, SFD_NONBLOCK);
}

static void choose_clock(vp_server *self) {
    /* A pause takes tens of microseconds, so at a shorter period the program would hardly run. */
    const uint64_t shortest_period_ns = 500 * VP_MICROSECOND;
    vp_clock_kind *clock = &self->context.clock;
    uint64_t period_ns = vp_period_ns(&self->settings);
    vp_find_clock_kind(period_ns, self->settings.flags & VP_PERF_IS_ALLOWED, clock);
    if (self->kind != VP_SERVE_RUN)
        *clock = (vp_clock_kind){"ptrace", VP_MAX(period_ns, shortest_period_ns), clock->tick_ns};
}

void vp_serve(vp_service_kind kind, const vp_settings *settings, int output, int listener,
              int control) {
    static vp_server self;
    vp_error error;
    self = (vp_server){kind,
                       *settings,
                       .file = self.files,
                       .family = {&self.context},
                       .listeners = {listener, -1},
                       .control = control};
    loop.start_ns = vp_monotonic_ns();
    loop.is_finishing = control < 0;
    prepare_process();
    choose_clock(&self);
    if (!vp_recording_file_open(self.file, VP_OPEN_DESCRIPTOR, "", output, &error) ||
        !(vp_catalog_open(&self.context.catalog) || vp_fail_memory(&error))) {
        vp_server_tell_of_failure(&self, &error);
        return;
    }
    close(output);
    vp_socket_name name = vp_socket_name_of(&settings->collector);
    if (listener >= 0) {
        /* A process of the run may have become another user. It is the token that lets it in. */
        umask(0);
        self.listeners[1] = vp_socket_open(name.path, SOCK_STREAM, true);
    }
    for (uint64_t due_ns = collect(&self); !is_done(&self, vp_monotonic_ns());) {
        if (loop.answer_due_ns && vp_monotonic_ns() >= loop.answer_due_ns) {
            loop.answer_due_ns = 0;
            if (self.context.collector)
                vp_collector_flush(self.context.collector);
            send_answer(
                &self, &(vp_control_answer){.failed = true, .has_processes = has_processes(&self)});
        }
        sleep_until(&self, due_ns);
        due_ns = collect(&self);
    }
    if (self.listeners[1] >= 0)
        unlink(name.path);
    vp_server_close_collector(&self);
    vp_recording_file_close(self.file);
    send_answer(&self, &(vp_control_answer){0});
}
