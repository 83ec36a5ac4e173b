/* For the platforms on which a running process cannot be entered. */
#include "platform/target.h"

static bool refuse(vp_error *error) {
    return vp_fail(error, "attaching to a running process works only on Linux: start the program "
                          "under `vmprof record` instead");
}

bool vp_door_open(bool lasting, vp_error *error) {
    (void)lasting;
    return refuse(error);
}

bool vp_door_close(void) {
    return false;
}

void vp_door_after_fork(void) {}

uint64_t vp_door_thread(void) {
    return 0;
}

vp_target *vp_target_open(uint32_t pid, vp_error *error) {
    (void)pid;
    refuse(error);
    return NULL;
}

void vp_become_attachable(char *const *command, vp_error *error) {
    (void)command;
    refuse(error);
}
