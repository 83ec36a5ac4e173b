/* The visitor's side of a door. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/linux/door_protocol.h"
#include "platform/linux/links.h"
#include "platform/linux/target_state.h"

enum { ANSWER_WAIT_MILLISECONDS = 5000 };

static bool find_door(vp_target *target, char name[VP_LINE_NAME_SIZE]) {
    vp_target_threads threads = {0};
    target->methods->list_threads(target, &threads);
    name[0] = 0;
    for (size_t i = 0; i < threads.count; i++)
        if (vp_starts_with(threads.items[i].name, VP_DOOR_PREFIX))
            snprintf(name, VP_LINE_NAME_SIZE, "%.15s", threads.items[i].name);
    vp_array_free(&threads);
    return name[0];
}

bool vp_target_has_door(vp_target *target) {
    char name[VP_LINE_NAME_SIZE];
    return find_door(target, name);
}

static void fail(vp_visit_answer *answer, const char *why) {
    answer->outcome = VP_VISIT_FAILED;
    snprintf(answer->text, sizeof answer->text, "%s", why);
}

/* False if the other end has gone without a word. */
static bool await_answer(int line, vp_visit_answer *answer) {
    if (!vp_line_await(line, ANSWER_WAIT_MILLISECONDS))
        fail(answer,
             "it did not answer in 5 s: it is stopped, or stuck in the loader or allocator");
    else if (recv(line, answer, sizeof *answer, 0) != (ssize_t)sizeof *answer)
        return false;
    answer->text[sizeof answer->text - 1] = 0;
    return true;
}

void vp_target_begin_visit(vp_target *target, const vp_visit *visit, const char *path,
                           vp_visit_answer *answer) {
    char name[VP_LINE_NAME_SIZE];
    struct ucred peer;
    vp_door_request request = {VP_DOOR_VERSION, *visit};
    int fd = vp_open_without_links(path);
    if (fd < 0) {
        fail(answer, errno == ELOOP ? "the output was replaced by a link" : strerror(errno));
        return;
    }
    int line = find_door(target, name) ? vp_line_open(name, false) : -1;
    if (line < 0 || !vp_line_peer(line, &peer) || peer.pid != (pid_t)target->pid)
        fail(answer, "it cannot be reached: if it is in a container, run vmprof in there too");
    else if (!vp_line_hand_over(line, &request, sizeof request, fd) || !await_answer(line, answer))
        fail(answer, "it has ended, or lets in only its own user");
    close(fd);
    if (answer->outcome == VP_VISIT_DONE)
        ((vp_linux_target *)target)->line = line;
    else if (line >= 0)
        close(line);
}

bool vp_target_visit_goes_on(vp_target *target) {
    int line = ((vp_linux_target *)target)->line;
    return line >= 0 && !vp_line_await(line, 0);
}

void vp_target_end_visit(vp_target *target, vp_visit_answer *answer) {
    vp_linux_target *self = (vp_linux_target *)target;
    answer->outcome = VP_VISIT_DONE;
    if (self->line < 0)
        return;
    shutdown(self->line, SHUT_WR);
    await_answer(self->line, answer);
    close(self->line);
    self->line = -1;
}
