/* A process that is already running, for the commands that take a PID. */
#pragma once

#include <stdatomic.h>

#include "capture/settings.h"
#include "cli/command.h"
#include "platform/target.h"

/* --wait */
extern const vp_option vp_entering_options[];

/* False unless the word is all digits. */
bool vp_parse_pid(const char *word, uint32_t *pid);

/* From now on, SIGINT and SIGTERM only set this, and end a wait on it. */
void vp_catch_interrupts(void);
extern atomic_uint vp_interrupted;

/* Finds its door, or has it open one, waiting for as long as --wait says. */
bool vp_enter(const vp_arguments *arguments, vp_target *target, vp_error *error);
/* The message for a process that has no door, and cannot be asked for one for the given reason. */
bool vp_fail_for_want_of_door(const vp_target *target, vp_error *error);
bool vp_check_not_stopped(vp_target *target, vp_error *error);

/* Has a process with a door record to `path`. If it is being recorded to another file already, that
 * one is put in `instead`, unless that is NULL; otherwise `instead` is "". */
bool vp_begin_visit(vp_target *target, const vp_settings *settings, const char *path,
                    vp_buffer *instead, vp_error *error);
bool vp_end_visit(vp_target *target, vp_error *error);
