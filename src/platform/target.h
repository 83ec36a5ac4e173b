/* Another process, for the commands that look into one. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "platform/door.h"

typedef struct {
    uint64_t id, inner_id; /* as we know it, and as its own process does */
    char name[64];
    bool sleeps;
    uint64_t turns;       /* changes whenever it has had a CPU */
    uintptr_t futex;      /* that it sleeps on, or 0 */
    char kernel_wait[64]; /* the function of the kernel that it sleeps in, or "" */
} vp_target_thread;

typedef VP_ARRAY(vp_target_thread) vp_target_threads;

typedef struct vp_target vp_target;

typedef struct {
    /* Whether a signal or a debugger has stopped it. */
    bool (*is_stopped)(vp_target *);
    bool (*has_ended)(vp_target *);
    /* Each is followed by a NUL. */
    void (*arguments)(vp_target *, vp_buffer *arguments);
    /* Appends them. */
    void (*list_threads)(vp_target *, vp_target_threads *threads);
    /* Fills in the rest from `id`. False if the thread has gone. */
    bool (*look_at_thread)(vp_target *, vp_target_thread *thread);
    /* A path that leads us to the regular file that it knows as `path`, whatever it does to its
     * links meanwhile. Valid until the next success; NULL if there is no such file in its root. */
    const char *(*locate)(vp_target *, const char *path);

    /* ---- Through its door ---- */

    bool (*has_door)(vp_target *);
    /* Has it append a recording to the file at `path`, until end_visit() or our own end. */
    void (*begin_visit)(vp_target *, const vp_visit *visit, const char *path,
                        vp_visit_answer *answer);
    bool (*visit_goes_on)(vp_target *);
    /* Returns once the recording is whole. */
    void (*end_visit)(vp_target *, vp_visit_answer *answer);

    /* ---- As a debugger, once open_memory() has succeeded ---- */

    bool (*open_memory)(vp_target *, vp_error *error);
    bool (*read)(vp_target *, uint64_t address, void *into, size_t size);
    bool (*write)(vp_target *, uint64_t address, const void *bytes, size_t size);
    /* Calls `work` while the thread is stopped, unless it has gone or cannot be stopped. A wait on
     * a futex goes on unharmed, but some other calls return EINTR. */
    void (*hold)(const vp_target_thread *thread, void (*work)(void *), void *context);
    /* The address of a section, such as "PyRuntime", in the first module that has it; or 0. */
    uint64_t (*find_section)(vp_target *, const char *name);
    /* Makes a file that only it and we can use, and gives its name there; NULL on failure. The file
     * lasts until remove_file() or close(). */
    const char *(*make_file)(vp_target *, vp_error *error);
    bool (*fill_file)(vp_target *, const vp_buffer *text, vp_error *error);
    /* What it has appended to that file. */
    void (*read_reply)(vp_target *, vp_buffer *reply);
    void (*remove_file)(vp_target *);
    /* The folder of our own libraries; "" if they are missing. */
    void (*library_folder)(vp_buffer *folder);

    /* Ends any visit, and frees the target. */
    void (*close)(vp_target *);
} vp_target_methods;

struct vp_target {
    const vp_target_methods *methods;
    uint32_t pid;
};

/* NULL if there is no such process, or it is another user's. */
vp_target *vp_target_open(uint32_t pid, vp_error *error);

/* Replaces this process by the command, with a door in it and in its children. Returns only on
 * failure, when `error->system_code` is ENOENT if there is no such command. */
void vp_become_attachable(char *const *command, vp_error *error);
