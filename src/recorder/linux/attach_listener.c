/* The listener has two threads. The socket thread has a descriptor table of its own, so the program
 * neither sees nor closes its sockets. An allocator or callback that keeps a descriptor would break
 * under that table, so it has the other thread do all that could run the program's code. */
#include "recorder/attach_listener.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
#include "platform/system.h"
#include "platform/threads.h"
#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"
#include "recorder/linux/attach_protocol.h"
#include "recorder/linux/own_thread.h"
#include "recorder/session.h"

enum { BRIEF_WAIT_MILLISECONDS = 3000, REQUEST_WAIT_MILLISECONDS = 1000 };
enum { CLOSED, OPENING, BRIEF, LASTING };

static struct {
    atomic_uint state;
    _Atomic uint64_t thread, socket_thread;
    uint32_t process;
    char name[VP_LISTENER_NAME_SIZE];
    bool opens_lasting;
    int failure;
} listener;

uint64_t vp_listener_thread(void) {
    return atomic_load(&listener.state) == CLOSED ? 0 : atomic_load(&listener.thread);
}

uint64_t vp_listener_socket_thread(void) {
    return atomic_load(&listener.state) == CLOSED ? 0 : atomic_load(&listener.socket_thread);
}

typedef enum { NO_JOB, CONNECT, ATTACH, DETACH, QUIT } job_kind;

/* What the two threads share. Whose turn it is to use the rest depends on `job`. */
typedef struct {
    atomic_uint job;
    uint64_t socket_thread;
    char name[VP_LISTENER_NAME_SIZE]; /* of the socket that carries the file between the tables */
    int connection;                   /* to it, among the program's descriptors */
    vp_attach_answer answer;
} channel;

static void set_job(channel *self, job_kind job) {
    atomic_store(&self->job, job);
    vp_wake_all(&self->job);
}

static void delegate(channel *self, job_kind job) {
    set_job(self, job);
    while (atomic_load(&self->job) == job)
        vp_wait_on(&self->job, job, VP_SECOND);
}

static void choose_name(char name[VP_LISTENER_NAME_SIZE]) {
    snprintf(name, VP_LISTENER_NAME_SIZE, VP_LISTENER_PREFIX "%08x",
             (unsigned)vp_hash(vp_unix_ns() ^ vp_hash(listener.process) ^ (uintptr_t)name));
}

/* ---- The socket thread ---- */

static void delegate_attach(channel *self, const vp_attach_request *request, int fd) {
    self->answer = (vp_attach_answer){VP_ATTACH_FAILED, "it has no descriptor to spare"};
    choose_name(self->name);
    int socket = vp_socket_open(self->name, SOCK_SEQPACKET, true);
    if (socket < 0)
        return;
    delegate(self, CONNECT);
    struct ucred peer;
    int connection = accept4(socket, NULL, NULL, SOCK_NONBLOCK);
    if (vp_socket_peer(connection, &peer) && (uint32_t)peer.pid == listener.process)
        vp_socket_send(connection, request, sizeof *request, (int[]){fd, -1});
    close(connection);
    close(socket);
    delegate(self, ATTACH);
}

/* A program that can return to more privileges than its user has is not that user's. */
static bool may_enter(int session) {
    struct ucred peer;
    uid_t real, effective, saved;
    return vp_socket_peer(session, &peer) && !vp_user_is_ambiguous(peer.uid) &&
           !getresuid(&real, &effective, &saved) &&
           (!peer.uid || (peer.uid == real && peer.uid == effective && peer.uid == saved));
}

/* Gives the socket of a session whose recording has begun, or -1. */
static int accept_session(channel *self, int socket) {
    int session = accept4(socket, NULL, NULL, SOCK_NONBLOCK);
    if (session < 0)
        return -1;
    vp_attach_message request = {0};
    self->answer =
        (vp_attach_answer){VP_ATTACH_FAILED, "it was started with another version of vmprof"};
    bool welcome = may_enter(session);
    int fds[VP_MOST_PASSED] = {-1, -1};
    if (welcome && vp_socket_await(session, REQUEST_WAIT_MILLISECONDS))
        vp_socket_receive(session, &request, sizeof request, fds);
    close(fds[1]);
    int fd = fds[0];
    if (fd >= 0 && request.version == VP_LISTENER_VERSION)
        delegate_attach(self, &request.request, fd);
    close(fd);
    if (welcome)
        send(session, &self->answer, sizeof self->answer, MSG_NOSIGNAL);
    if (self->answer.outcome == VP_ATTACH_DONE)
        return session;
    close(session);
    return -1;
}

static void end_session(channel *self, int session) {
    if (session < 0)
        return;
    delegate(self, DETACH);
    send(session, &self->answer, sizeof self->answer, MSG_NOSIGNAL);
    close(session);
}

static bool is_still_mine(void) {
    return vp_listener_socket_thread() == vp_thread_id();
}

static void serve(channel *self, int socket) {
    int client = -1;
    while (is_still_mine()) {
        struct pollfd sockets[] = {{socket, POLLIN}, {client, POLLIN}};
        bool waits_briefly = client < 0 && atomic_load(&listener.state) == BRIEF;
        if (poll(sockets, 2, waits_briefly ? BRIEF_WAIT_MILLISECONDS : -1) < 0) {
            if (errno != EINTR)
                atomic_store(&listener.state, CLOSED);
            continue;
        }
        if (sockets[1].revents) {
            end_session(self, client);
            client = -1;
        }
        int next = sockets[0].revents && is_still_mine() ? accept_session(self, socket) : -1;
        if (next >= 0) {
            close(client); /* whose recording the program has ended */
            client = next;
        }
        unsigned brief = BRIEF;
        if (client < 0)
            atomic_compare_exchange_strong(&listener.state, &brief, CLOSED);
    }
    end_session(self, client);
}

static void finish_opening(unsigned state) {
    listener.failure = errno;
    atomic_store(&listener.state, state);
    vp_wake_all(&listener.state);
}

static void *run_socket_thread(void *context) {
    channel *self = context;
    self->socket_thread = vp_thread_id();
    atomic_store(&listener.socket_thread, self->socket_thread);
    prctl(PR_SET_NAME, listener.name);
    bool is_apart = !syscall(VP_SYS_CLOSE_RANGE, 0U, UINT_MAX, VP_CLOSE_RANGE_UNSHARE);
    int socket = is_apart ? vp_socket_open(listener.name, SOCK_SEQPACKET, true) : -1;
    finish_opening(socket < 0 ? CLOSED : listener.opens_lasting ? LASTING : BRIEF);
    if (socket >= 0)
        serve(self, socket);
    prctl(PR_SET_NAME, "vmprof");
    if (socket >= 0)
        close(socket);
    set_job(self, QUIT);
    return socket < 0 ? NULL : self;
}

/* ---- The thread that shares the program's descriptors ---- */

static void attach(channel *self) {
    vp_attach_request request;
    int fds[VP_MOST_PASSED];
    if (self->connection < 0)
        return;
    ssize_t size = vp_socket_receive(self->connection, &request, sizeof request, fds);
    close(self->connection);
    if (size != sizeof request || fds[0] < 0)
        return;
    vp_on_attach(&request, fds[0], &self->answer);
    close(fds[0]);
}

static void do_jobs(channel *self) {
    for (job_kind job; (job = atomic_load(&self->job)) != QUIT;) {
        if (job == NO_JOB) {
            vp_wait_on(&self->job, NO_JOB, INT64_MAX);
            continue;
        }
        if (job == CONNECT)
            self->connection = vp_socket_open(self->name, SOCK_SEQPACKET, false);
        else if (job == ATTACH)
            attach(self);
        else
            vp_on_detach(&self->answer);
        set_job(self, NO_JOB);
    }
}

static void release_hooks(void) {
    vp_lock_take(&vp_session_lock);
    vp_session_release_hooks();
    vp_lock_release(&vp_session_lock);
}

static void *run(void *unused) {
    channel self = {NO_JOB};
    pthread_t socket_thread;
    void *has_listened;
    atomic_store(&listener.thread, vp_thread_id());
    prctl(PR_SET_NAME, VP_LISTENER_THREAD_NAME);
    errno = vp_libc.pthread_create(&socket_thread, NULL, run_socket_thread, &self);
    if (errno) {
        finish_opening(CLOSED);
        return unused;
    }
    do_jobs(&self);
    pthread_join(socket_thread, &has_listened);
    while (vp_thread_cpu_ns(self.socket_thread))
        sched_yield();
    if (has_listened)
        release_hooks();
    return unused;
}

/* ---- The program's threads ---- */

/* A forked child gets a listener of its own, if its parent had a lasting one. */
static void after_fork(void) {
    vp_error ignored;
    int saved_errno = errno;
    unsigned state = atomic_exchange(&listener.state, CLOSED);
    if (state == LASTING) {
        vp_lock_take(&vp_session_lock);
        vp_listener_open(true, &ignored);
        vp_lock_release(&vp_session_lock);
    }
    if (state != CLOSED)
        release_hooks();
    errno = saved_errno;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork);
}

bool vp_listener_open(bool lasting, vp_error *error) {
    unsigned state = BRIEF;
    if (atomic_compare_exchange_strong(&listener.state, &state, lasting ? LASTING : BRIEF) ||
        state == LASTING)
        return true;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    vp_session_retain_hooks();
    pthread_once(&once, watch_forks);
    listener.process = vp_process_id();
    listener.opens_lasting = lasting;
    choose_name(listener.name);
    vp_hooks_watch_this_thread();
    atomic_store(&listener.thread, 0);
    atomic_store(&listener.socket_thread, 0);
    atomic_store(&listener.state, OPENING);
    pthread_t thread;
    if (!vp_start_own_thread(&thread, run)) {
        atomic_store(&listener.state, CLOSED);
        vp_session_release_hooks();
        return vp_fail_system(error, "cannot start a thread to wait for `vmprof attach`");
    }
    pthread_detach(thread);
    while (atomic_load(&listener.state) == OPENING)
        vp_wait_on(&listener.state, OPENING, VP_SECOND);
    if (atomic_load(&listener.state) != CLOSED)
        return true;
    vp_session_release_hooks();
    errno = listener.failure;
    return vp_fail_system(error, "cannot wait for `vmprof attach`, which needs Unix sockets and "
                                 "the close_range of Linux 5.9");
}

bool vp_listener_close(void) {
    uint64_t thread = vp_listener_thread();
    if (!thread || listener.process != vp_process_id() || thread == vp_thread_id())
        return false;
    bool was_lasting = atomic_exchange(&listener.state, CLOSED) == LASTING;
    int wake_up = vp_socket_open(listener.name, SOCK_SEQPACKET, false);
    if (wake_up < 0)
        return false;
    close(wake_up);
    while (vp_thread_cpu_ns(thread))
        sched_yield();
    return was_lasting;
}
