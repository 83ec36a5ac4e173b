/* A command being recorded, for the commands that launch one. */
#pragma once

#include "base/ending.h"
#include "cli/command.h"
#include "platform/shared_file.h"
#include "recorder/settings.h"

/* --period, --no-native, --no-waits, --plumbing */
extern const vp_option vp_sampling_options[];
bool vp_read_sampling_options(const vp_arguments *arguments, vp_settings *settings,
                              vp_error *error);

typedef struct {
    vp_settings settings;
    vp_shared_file file;
    /* Once it has ended. */
    vp_exit exit;
    uint64_t cpu_ns;
    bool recorded; /* some process wrote to the file */
} vp_run;

/* Gives the exit status that a shell would. */
int vp_complain_of_launch(const vp_error *error);

/* The caller fills in the period and flags. With no `path`, it records to a temporary file. Returns
 * 0, or complains and gives the exit status. */
int vp_run_start(vp_run *run, char *const *command, const char *path);
/* False if it is still running after `timeout_ns`. Once it has ended, adds how to the file. */
bool vp_run_wait(vp_run *run, uint64_t timeout_ns);
/* For a run that has ended: 0, or complains that nothing was recorded and gives the exit status. */
int vp_run_check(const vp_run *run, const char *program);
