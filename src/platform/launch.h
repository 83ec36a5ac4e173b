/* Running a command with the recorder inside it, as if we were not there. */
#pragma once

#include "base/buffer.h"
#include "base/ending.h"
#include "base/error.h"
#include "base/text.h"

/* Finds a file or folder that was installed with this program, such as its Python package's. */
bool vp_find_installed(const char *name, char found[VP_MAX_NAME], vp_error *error);

/* Sets `name` for the commands that we launch, and has them load the recorder. The build picks one
 * of the ways in platform/inject. */
bool vp_inject_recorder(const char *name, const char *value, vp_error *error);
/* Reads the executable that the command `program` runs. If that shows why it cannot load the
 * recorder, adds the reason as a clause. */
void vp_add_why_not_entered(vp_buffer *reason, const char *program);

/* Notes which descriptors are meant for the command. Call it before anything is opened. */
void vp_launch_note_descriptors(void);
/* From here until vp_launch_end(), signals that are sent to us wait, and go on to the command. */
void vp_launch_begin(void);

typedef struct {
    /* Prepares the command's environment, once its id is known. */
    bool (*prepare)(uint32_t pid, void *context, vp_error *error);
    /* Runs in a forked helper if we are killed. Of our descriptors, it has only `clean_up_fd`. */
    void (*clean_up)(void *context);
    int clean_up_fd;
    void *context;
} vp_launch_hooks;

/* One at a time. On failure, `error->system_code` is ENOENT if there is no such command. */
bool vp_launch(char *const *command, const vp_launch_hooks *hooks, vp_error *error);
/* Lets go of the command's descriptors, but for these, so that a reader sees the end of a pipe when
 * the command closes it. The standard error serves our messages until the command has closed it. */
void vp_launch_release_descriptors(const int *kept, size_t count);
/* False if it is still running after `timeout_ns`. `cpu_ns` is what it and its children used. */
bool vp_launch_wait(uint64_t timeout_ns, vp_exit *exit, uint64_t *cpu_ns);
/* Asks the command to end. */
void vp_launch_terminate(void);
/* Signals can end us again, except those of a failed write, which must not change our status. */
void vp_launch_end(void);
/* Ends this process by the same signal, if one killed the command. Otherwise gives its status. */
int vp_end_like(const vp_exit *exit);
