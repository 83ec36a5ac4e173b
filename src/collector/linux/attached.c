#include "collector/attached.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/linux/remote_exec.h"
#include "platform/launch.h"
#include "platform/linux/remote.h"
#include "platform/system.h"
#include "recorder/linux/attach_protocol.h"

struct vp_attached {
    vp_remote remote;
    char listener[VP_LISTENER_NAME_SIZE];
    int session; /* or -1 */
    uint64_t patience_ns;
};

vp_attached *vp_attached_open(uint32_t pid, vp_error *error) {
    vp_attached *self = calloc(1, sizeof *self);
    if (!self) {
        vp_fail_memory(error);
        return NULL;
    }
    self->session = -1;
    vp_remote_open(&self->remote, pid, -1);
    if (vp_remote_check(&self->remote, error))
        return self;
    vp_attached_close(self);
    return NULL;
}

void vp_attached_close(vp_attached *self) {
    if (self->session >= 0)
        close(self->session);
    vp_remote_close(&self->remote);
    free(self);
}

static void note_listener(uint64_t tid, void *context) {
    vp_attached *self = context;
    char name[VP_THREAD_NAME_SIZE];
    if (!self->listener[0] && vp_remote_read(&self->remote, tid, "comm", name, sizeof name) &&
        vp_starts_with(name, VP_LISTENER_PREFIX))
        snprintf(self->listener, sizeof self->listener, "%.15s", name);
}

bool vp_attached_is_listening(vp_attached *self) {
    self->listener[0] = 0;
    vp_proc_list(self->remote.folder, "task", note_listener, self);
    return self->listener[0] && !vp_remote_is_stopped(&self->remote);
}

bool vp_attached_load_recorder(vp_attached *self, uint64_t patience_ns) {
    if (vp_remote_is_stopped(&self->remote) || !vp_ask_python_to_listen(&self->remote))
        return false;
    for (uint64_t start_ns = vp_monotonic_ns();
         !vp_attached_is_listening(self) && vp_monotonic_ns() - start_ns < patience_ns;)
        usleep(10000);
    return true;
}

/* False if the other end has gone without a word. */
static bool await_answer(vp_attached *self, vp_attach_answer *answer) {
    if (!vp_socket_await(self->session, (int)(self->patience_ns / VP_MILLISECOND))) {
        answer->outcome = VP_ATTACH_FAILED;
        snprintf(answer->text, sizeof answer->text,
                 "it did not answer in %g s: it is stopped, or stuck in the loader or allocator",
                 (double)self->patience_ns / VP_SECOND);
    } else if (recv(self->session, answer, sizeof *answer, 0) != (ssize_t)sizeof *answer) {
        return false;
    }
    answer->text[sizeof answer->text - 1] = 0;
    return true;
}

static void close_session(vp_attached *self) {
    if (self->session >= 0)
        close(self->session);
    self->session = -1;
}

bool vp_attached_begin_session(vp_attached *self, const vp_attach_request *request, int output,
                               uint64_t patience_ns, vp_attach_answer *answer) {
    struct ucred peer;
    vp_attach_message message = {VP_LISTENER_VERSION, *request};
    self->patience_ns = patience_ns;
    self->session = vp_socket_open(self->listener, SOCK_SEQPACKET, false);
    bool answered = self->session >= 0 && vp_socket_peer(self->session, &peer) &&
                    peer.pid == (pid_t)self->remote.pid &&
                    vp_socket_send(self->session, &message, sizeof message, (int[]){output, -1}) &&
                    await_answer(self, answer);
    if (!answered || answer->outcome != VP_ATTACH_DONE)
        close_session(self);
    return answered;
}

bool vp_attached_session_goes_on(vp_attached *self) {
    return self->session >= 0 && !vp_socket_await(self->session, 0);
}

void vp_attached_end_session(vp_attached *self, vp_attach_answer *answer) {
    if (self->session < 0 || shutdown(self->session, SHUT_WR) || !await_answer(self, answer))
        answer->outcome = VP_ATTACH_DONE;
    close_session(self);
}

const char *vp_attached_locate(vp_attached *self, const char *path) {
    return vp_remote_locate(&self->remote, path);
}

void vp_become_attachable(char *const *command, vp_error *error) {
    if (!vp_inject_recorder(VP_ATTACH_VARIABLE, "1", error))
        return;
    execvp(command[0], command);
    vp_fail_system(error, "cannot run %s", command[0]);
}
