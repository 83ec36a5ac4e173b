/* The door's thread has descriptors of its own, so the program neither sees nor closes them. */
#include "platform/door.h"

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
#include "platform/linux/door_protocol.h"
#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
#include "platform/system.h"
#include "platform/threads.h"
#include "recorder/hooks.h"
#include "recorder/linux/helper.h"

enum { BRIEF_WAIT_MILLISECONDS = 3000, REQUEST_WAIT_MILLISECONDS = 1000 };
enum { CLOSED, OPENING, BRIEF, LASTING };

static struct {
    atomic_uint state;
    _Atomic uint64_t thread;
    uint32_t process;
    char name[VP_LINE_NAME_SIZE];
    bool opens_lasting;
    int failure;
} door;

uint64_t vp_door_thread(void) {
    return atomic_load(&door.state) == CLOSED ? 0 : atomic_load(&door.thread);
}

/* In a user namespace, the kernel gives one number to all the users that have none there. */
static bool is_ambiguous(uid_t user) {
    enum { USUAL_OVERFLOW_UID = 65534 };
    char text[64], *count = text;
    bool is_known = vp_read_proc("/proc/sys/kernel/overflowuid", text, sizeof text);
    if (user != (is_known ? strtoul(text, NULL, 10) : USUAL_OVERFLOW_UID))
        return false;
    /* Outside such a namespace, the one line "INSIDE OUTSIDE COUNT" covers every user. */
    vp_read_proc("/proc/self/uid_map", text, sizeof text);
    for (int skipped = 0; skipped < 2; skipped++)
        strtoul(count, &count, 10);
    return strtoul(count, NULL, 10) != UINT32_MAX;
}

/* A program that can return to more privileges than its user has is not that user's. */
static bool may_enter(int line) {
    struct ucred peer;
    uid_t real, effective, saved;
    return vp_line_peer(line, &peer) && !is_ambiguous(peer.uid) &&
           !getresuid(&real, &effective, &saved) &&
           (!peer.uid || (peer.uid == real && peer.uid == effective && peer.uid == saved));
}

/* Gives the line to a visitor whose recording has begun, or -1. */
static int admit(int listener) {
    int line = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    if (line < 0)
        return -1;
    vp_door_request request = {0};
    vp_visit_answer answer = {VP_VISIT_FAILED, "it was started with another version of vmprof"};
    bool welcome = may_enter(line);
    int fd =
        welcome ? vp_line_take_over(line, &request, sizeof request, REQUEST_WAIT_MILLISECONDS) : -1;
    if (fd >= 0 && request.version == VP_DOOR_VERSION)
        vp_on_visit(&request.visit, fd, &answer);
    close(fd);
    if (welcome)
        send(line, &answer, sizeof answer, MSG_NOSIGNAL);
    if (answer.outcome == VP_VISIT_DONE)
        return line;
    close(line);
    return -1;
}

static void see_off(int line) {
    vp_visit_answer answer = {VP_VISIT_DONE};
    if (line < 0)
        return;
    vp_on_visit_end(&answer);
    send(line, &answer, sizeof answer, MSG_NOSIGNAL);
    close(line);
}

static bool is_still_mine(void) {
    return vp_door_thread() == vp_thread_id();
}

static void serve(int listener) {
    int visitor = -1;
    while (is_still_mine()) {
        struct pollfd lines[] = {{listener, POLLIN}, {visitor, POLLIN}};
        bool waits_briefly = visitor < 0 && atomic_load(&door.state) == BRIEF;
        if (poll(lines, 2, waits_briefly ? BRIEF_WAIT_MILLISECONDS : -1) < 0) {
            if (errno != EINTR)
                atomic_store(&door.state, CLOSED);
            continue;
        }
        if (lines[1].revents) {
            see_off(visitor);
            visitor = -1;
        }
        int next = lines[0].revents && is_still_mine() ? admit(listener) : -1;
        if (next >= 0) {
            close(visitor); /* whose recording the program has ended */
            visitor = next;
        }
        unsigned brief = BRIEF;
        if (visitor < 0)
            atomic_compare_exchange_strong(&door.state, &brief, CLOSED);
    }
    see_off(visitor);
}

static void *run(void *unused) {
    atomic_store(&door.thread, vp_thread_id());
    bool is_apart = !syscall(VP_SYS_CLOSE_RANGE, 0U, UINT_MAX, VP_CLOSE_RANGE_UNSHARE);
    int listener = is_apart ? vp_line_open(door.name, true) : -1;
    door.failure = errno;
    if (listener >= 0)
        prctl(PR_SET_NAME, door.name);
    atomic_store(&door.state, listener < 0 ? CLOSED : door.opens_lasting ? LASTING : BRIEF);
    vp_wake_all(&door.state);
    if (listener < 0)
        return unused;
    serve(listener);
    prctl(PR_SET_NAME, "vmprof");
    close(listener);
    vp_on_door_closed();
    return unused;
}

bool vp_door_open(bool lasting, vp_error *error) {
    unsigned state = BRIEF;
    if (atomic_compare_exchange_strong(&door.state, &state, lasting ? LASTING : BRIEF) ||
        state == LASTING)
        return true;
    door.process = vp_process_id();
    door.opens_lasting = lasting;
    snprintf(door.name, sizeof door.name, VP_DOOR_PREFIX "%08x",
             (unsigned)vp_hash(vp_unix_ns() ^ vp_hash(door.process) ^ (uintptr_t)&door));
    vp_hooks_watch_this_thread();
    atomic_store(&door.thread, 0);
    atomic_store(&door.state, OPENING);
    pthread_t thread;
    if (!vp_start_own_thread(&thread, run)) {
        atomic_store(&door.state, CLOSED);
        return vp_fail_system(error, "cannot start a thread to wait for `vmprof attach`");
    }
    pthread_detach(thread);
    while (atomic_load(&door.state) == OPENING)
        vp_wait_on(&door.state, OPENING, VP_SECOND);
    errno = door.failure;
    return atomic_load(&door.state) != CLOSED ||
           vp_fail_system(error, "cannot wait for `vmprof attach`, which needs Unix sockets and "
                                 "the close_range of Linux 5.9");
}

bool vp_door_close(void) {
    uint64_t thread = vp_door_thread();
    if (!thread || door.process != vp_process_id() || thread == vp_thread_id())
        return false;
    bool was_lasting = atomic_exchange(&door.state, CLOSED) == LASTING;
    int knock = vp_line_open(door.name, false);
    if (knock < 0)
        return false;
    close(knock);
    while (vp_thread_cpu_ns(thread))
        sched_yield();
    return was_lasting;
}

void vp_door_after_fork(void) {
    vp_error ignored;
    if (atomic_exchange(&door.state, CLOSED) == LASTING)
        vp_door_open(true, &ignored);
}
