/* For the platforms on which a running process cannot be read. Nothing is ever opened here, so the
 * functions that take an open one are never called. */
#include "collector/attached.h"

#include <stdlib.h>

vp_attached *vp_attached_open(uint32_t pid, vp_error *error) {
    (void)pid;
    vp_fail(error, VP_ATTACH_IS_UNSUPPORTED);
    return NULL;
}

void vp_become_attachable(char *const *command, vp_error *error) {
    (void)command;
    vp_fail(error, VP_ATTACH_IS_UNSUPPORTED);
}

void vp_attached_close(vp_attached *self) {
    (void)self;
}

bool vp_attached_is_listening(vp_attached *self) {
    (void)self;
    return false;
}

bool vp_attached_load_recorder(vp_attached *self, uint64_t patience_ns) {
    (void)self, (void)patience_ns;
    return false;
}

bool vp_attached_begin_session(vp_attached *self, const vp_attach_request *request, int output,
                               uint64_t patience_ns, vp_attach_answer *answer) {
    (void)self, (void)request, (void)output, (void)patience_ns, (void)answer;
    return false;
}

bool vp_attached_session_goes_on(vp_attached *self) {
    (void)self;
    return false;
}

void vp_attached_end_session(vp_attached *self, vp_attach_answer *answer) {
    (void)self;
    answer->outcome = VP_ATTACH_DONE;
}

const char *vp_attached_locate(vp_attached *self, const char *path) {
    (void)self, (void)path;
    return NULL;
}
