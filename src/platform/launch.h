/* Running a command with the recorder inside it, as if we were not there. */
#pragma once

#include "base/buffer.h"
#include "base/ending.h"
#include "base/error.h"
#include "base/text.h"

/* Sets `name` for the commands that we launch, and has them load the recorder. */
bool vp_inject_recorder(const char *name, const char *value, vp_error *error);
/* The likely reasons that a command did not load it. */
const char *vp_why_not_entered(void);

/* Called before the command runs, once its id is known, to prepare its environment. */
typedef bool (*vp_launch_setup)(uint32_t pid, void *context, vp_error *error);

/* One at a time. From here until it has ended, signals that are sent to us go on to it. On failure,
 * `error->system_code` is ENOENT if there is no such command. */
bool vp_launch(char *const *command, vp_launch_setup setup, void *context, vp_error *error);
/* False if it is still running after `timeout_ns`. `cpu_ns` is what it and its children used. */
bool vp_launch_wait(uint64_t timeout_ns, vp_exit *exit, uint64_t *cpu_ns);
/* Asks the command to end. */
void vp_launch_terminate(void);
/* Lets go of our standard input or output, so that only the command holds it open. */
void vp_release_stream(int fd);
/* Ends this process by the same signal, if one killed the command. Otherwise gives its status. */
int vp_end_like(const vp_exit *exit);
