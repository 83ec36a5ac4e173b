/* A command being recorded, for the commands that launch one. */
#pragma once

#include "base/ending.h"
#include "cli/command.h"
#include "collector/service.h"
#include "platform/shared_file.h"
#include "recorder/settings.h"

/* --period, --no-native, --no-waits, --plumbing */
extern const vp_option vp_sampling_options[];
bool vp_read_sampling_options(const vp_arguments *arguments, vp_settings *settings,
                              vp_error *error);

typedef struct {
    vp_settings settings;
    /* The descriptors that the launcher goes on using. It lets go of all others. */
    int kept[3];
    size_t kept_count;
    bool checked_already; /* the command is known to have its script, so a quick failure is its own
                           */

    char *const *command;
    vp_shared_file file;
    vp_service collector;
    uint64_t start_ns;
    bool recorded; /* some process wrote to the file */
    /* Once it has ended. */
    vp_exit exit;
    uint64_t cpu_ns, wall_ns;
    bool outlived; /* processes of the run are still being recorded */
} vp_run;

/* For a vp_service. */
void vp_remark_for_collector(const char *sentence);

/* Gives the exit status that a shell would. */
int vp_complain_of_launch(const vp_error *error);

/* As vp_shared_file_create(), and says so if the file is not the one that was asked for. */
bool vp_create_recording(vp_shared_file *file, const char *path, vp_error *error);

/* The caller has called vp_launch_note_descriptors(), and fills in the period, the flags and what
 * is kept. With no `path`, it records to a temporary file. Returns 0, or complains and gives the
 * exit status. Signals go to the command until the caller's vp_launch_end(). */
int vp_run_start(vp_run *run, char *const *command, const char *path);
/* False if it is still running after `timeout_ns`. */
bool vp_run_wait(vp_run *run, uint64_t timeout_ns);
/* Gives the file the free name `segment`, and has the recording go on in a new one. */
bool vp_run_rotate(vp_run *run, const char *segment, vp_error *error);
/* For a run that has ended: adds how to its recording and keeps that, or else says why not,
 * discards it and returns false. `replaced` is the output that the recording would replace, or NULL
 * if there is none. */
bool vp_run_settle(vp_run *run, const char *replaced);
