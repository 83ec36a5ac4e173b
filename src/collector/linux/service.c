#include "collector/service.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/linux/control.h"
#include "platform/linux/socket.h"
#include "platform/posix/children.h"
#include "platform/system.h"
#include "recorder/linux/collector_process.h"

bool vp_service_start(vp_service *self, vp_service_kind kind, vp_settings *settings, int output,
                      vp_error *error) {
    int control[2],
        listener = kind == VP_SERVE_RUN ? vp_listen_as_collector(&settings->collector) : -1;
    if ((kind == VP_SERVE_RUN && listener < 0) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control)) {
        vp_fail_system(error, "cannot make a socket for the collector");
        close(listener);
        return false;
    }
    pid_t pid = fork();
    if (!pid) {
        setsid();
        vp_close_descriptors_but((int[]){output, control[1], listener}, 2 + (listener >= 0));
        vp_serve(kind, settings, output, listener, control[1]);
        _exit(0);
    }
    bool started = pid > 0 || vp_fail_system(error, "cannot start the collector");
    close(listener);
    close(control[1]);
    if (!started) {
        close(control[0]);
        return false;
    }
    self->pid = (uint32_t)pid;
    self->control = control[0];
    return true;
}

static void lose(vp_service *self) {
    close(self->control);
    self->pid = 0;
}

/* False if nothing but remarks came. */
static bool receive(vp_service *self, int milliseconds, vp_control_answer *answer) {
    while (self->pid && vp_socket_await(self->control, milliseconds)) {
        if (recv(self->control, answer, sizeof *answer, 0) != (ssize_t)sizeof *answer) {
            self->tell_user("the collector has died, so the profile lacks the rest of the run");
            lose(self);
        } else if (answer->is_remark) {
            self->tell_user(answer->error.message);
        } else {
            return true;
        }
    }
    return false;
}

void vp_service_hear(vp_service *self) {
    vp_control_answer unasked;
    receive(self, 0, &unasked);
}

static vp_control_answer ask(vp_service *self, vp_control_request request, int fd) {
    /* Its last pass may have to read the symbols of many large files from a slow disk. */
    enum { PATIENCE_MILLISECONDS = 60000 };
    vp_control_answer answer;
    if (self->pid)
        vp_socket_send(self->control, &request, sizeof request, (int[]){fd, -1});
    for (uint64_t end_ns = vp_monotonic_ns() + PATIENCE_MILLISECONDS * VP_MILLISECOND; self->pid;) {
        if (receive(self, 1000, &answer))
            return answer;
        if (self->pid && (vp_monotonic_ns() > end_ns || vp_process_is_stopped((pid_t)self->pid))) {
            self->tell_user("the collector does not answer, so the profile may lack its end");
            lose(self);
        }
    }
    return (vp_control_answer){.failed = true, .error.message = "the collector has gone"};
}

void vp_service_rotate(vp_service *self, int output) {
    ask(self, (vp_control_request){VP_ASK_ROTATE}, output);
}

bool vp_service_attach(vp_service *self, uint32_t pid, bool with_children, vp_error *error) {
    vp_control_answer answer =
        ask(self, (vp_control_request){VP_ASK_ATTACH, pid, with_children}, -1);
    *error = answer.error;
    return !answer.failed;
}

bool vp_service_has_processes(vp_service *self) {
    return ask(self, (vp_control_request){VP_ASK_STATUS}, -1).has_processes;
}

bool vp_service_finish(vp_service *self, uint64_t patience_ns) {
    vp_control_answer answer =
        ask(self, (vp_control_request){VP_ASK_FINISH, .patience_ns = patience_ns}, -1);
    if (!self->pid)
        return false;
    /* Waiting for it also has its CPU time counted as ours. */
    if (!answer.failed && !answer.has_processes)
        waitpid((pid_t)self->pid, NULL, 0);
    lose(self);
    return answer.has_processes;
}

bool vp_serve_program(const char *argument) {
    vp_settings settings;
    const char *text = getenv(VP_COLLECT_VARIABLE);
    if (strcmp(argument, VP_COLLECT_COMMAND) != 0 || !text ||
        !vp_settings_from_text(text, &settings))
        return false;
    settings.flags |= VP_OWNS_COLLECTOR;
    vp_serve(VP_SERVE_RUN, &settings, VP_COLLECT_OUTPUT_FD, VP_COLLECT_LISTENER_FD, -1);
    return true;
}
