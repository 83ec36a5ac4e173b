/* A process that is already running, for the commands that take a PID. */
#pragma once

#include <stdatomic.h>

#include "cli/command.h"
#include "platform/target.h"
#include "recorder/settings.h"

/* --wait */
extern const vp_option vp_entering_options[];

/* False unless the word is all digits. */
bool vp_parse_pid(const char *word, uint32_t *pid);

/* From now on, SIGINT and SIGTERM only set this, and end a wait on it. */
void vp_catch_interrupts(void);
extern atomic_uint vp_interrupted;

/* The message for a process that has no door, and cannot be asked for one for the given reason. */
bool vp_fail_for_want_of_door(const vp_target *target, vp_error *error);
bool vp_check_not_stopped(vp_target *target, vp_error *error);

/* Has a process with a door record to `path`. If it is being recorded to another file already, its
 * name for that is put in `instead`, unless that is NULL; otherwise `instead` is "". */
bool vp_begin_visit(vp_target *target, const vp_settings *settings, const char *path,
                    vp_buffer *instead, vp_error *error);
/* Our path for the file that was put in `instead`, as it is now. NULL on failure. */
const char *vp_locate_recording(vp_target *target, const char *path, vp_error *error);
/* After a failure to begin: the door was an earlier visitor's, and it is worth asking again. */
bool vp_door_has_just_closed(vp_target *target);
enum { VP_MOST_TRIES = 3 };
/* As vp_begin_visit(). A process without a door is first asked to open one, within --wait. */
bool vp_enter_and_visit(const vp_arguments *arguments, vp_target *target,
                        const vp_settings *settings, const char *path, vp_buffer *instead,
                        vp_error *error);
bool vp_end_visit(vp_target *target, vp_error *error);
