/* The recording of processes that are already running, for the commands that take a PID. */
#pragma once

#include <stdatomic.h>

#include "cli/command.h"
#include "collector/attached.h"
#include "collector/service.h"

/* --wait */
extern const vp_option vp_attachment_options[];

/* False unless the word is all digits. */
bool vp_parse_pid(const char *word, uint32_t *pid);

/* From now on, SIGINT and SIGTERM only set this, and end a wait on it. */
void vp_catch_interrupts(void);
extern atomic_uint vp_interrupted;

typedef struct {
    uint32_t pid;
    vp_attached *process;
} vp_attachment_member;

typedef struct {
    /* The caller fills in these, and zeros the rest. */
    vp_service_kind kind;
    bool with_children;
    int output;

    vp_settings settings; /* for a process that records itself */
    double outside_period;
    uint64_t patience_ns;
    VP_ARRAY(vp_attachment_member) members;
    vp_service service;
    /* The last process's name for a file that it was being recorded to already, if it cannot be
     * sampled from outside either. */
    vp_buffer its_recording;
} vp_attachment;

bool vp_attachment_read_options(vp_attachment *self, const vp_arguments *arguments,
                                vp_error *error);
/* Checks that there is such a process. Nothing is recorded yet. */
bool vp_attachment_add(vp_attachment *self, uint32_t pid, vp_error *error);
/* A prepared process records itself, which gives more for less. Others are sampled from outside. */
bool vp_attachment_begin(vp_attachment *self, vp_error *error);
/* After that has failed: our path for `its_recording`, as it is now; or NULL. */
const char *vp_attachment_locate_recording(vp_attachment *self);
bool vp_attachment_goes_on(vp_attachment *self);
/* Has all written. False if some process did not finish its part. */
bool vp_attachment_end(vp_attachment *self, vp_error *error);
void vp_attachment_free(vp_attachment *self);
