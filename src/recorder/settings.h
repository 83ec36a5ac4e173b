/* What is to be recorded, and how `vmprof record` tells every process of a run. */
#pragma once

#include "base/buffer.h"
#include "platform/output.h"
#include "vmprof.h"

/* "PERIOD FLAGS ROOT PATH": seconds, a number, the first process's id, and an absolute path. */
#define VP_RECORD_VARIABLE "VMPROF_RECORD"

enum {
    VP_PUBLIC_FLAGS = 0xff,
    /* When the output is renamed, go on in the file that has taken its place. */
    VP_FOLLOW_ROTATION = 1 << 16,
    /* `vmprof attach` has asked for it, and the door's thread begins it. */
    VP_FOR_VISITOR = 1 << 17,
};

typedef struct {
    double period;
    unsigned flags;
    uint32_t root;
    vp_open_mode mode;
    int fd;
    char path[VP_MAX_NAME];
} vp_settings;

bool vp_check_period(double period, vp_error *error);

void vp_settings_to_text(const vp_settings *settings, vp_buffer *text);
/* False unless this process is part of a run, and is to be recorded. */
bool vp_settings_from_environment(vp_settings *settings);
/* Whether the environment asks this process to let `vmprof attach` in. */
bool vp_environment_allows_attach(void);
