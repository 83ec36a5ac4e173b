/* What is to be recorded, and how `vmprof record` tells every process of a run. */
#pragma once

#include "base/buffer.h"
#include "platform/output.h"
#include "vmprof.h"

/* "PERIOD FLAGS ROOT COLLECTOR PATH": seconds, a number, the first process's id, the fields of a
 * vp_collector_address with colons between them, and an absolute path. */
#define VP_RECORD_VARIABLE "VMPROF_RECORD"

enum {
    VP_PUBLIC_FLAGS = 0x5ff,
    /* When the output is renamed, go on in the file that has taken its place. */
    VP_FOLLOW_ROTATION = 1 << 16,
    /* `vmprof attach` has asked for it, and the listener's thread begins it. */
    VP_ATTACHED = 1 << 17,
    VP_PERF_IS_ALLOWED = 1 << 18,
    /* This process started the collector's, and nobody else will wait for the file to be whole. */
    VP_OWNS_COLLECTOR = 1 << 19,
    /* The process has just forked, so there are no other threads to look for. */
    VP_SINGLE_THREADED = 1 << 20,
    /* The collector empties the file, but only once the recording is sure to begin. */
    VP_EMPTIES_OUTPUT = 1 << 21,
    /* Each CPython has its web frameworks time their requests. */
    VP_REQUESTS = 1 << 24,
};

/* A collector in a process of its own. */
typedef struct {
    uint64_t name;     /* of its sockets; 0 if there is none */
    uint64_t token[2]; /* a secret that only the processes of the run know */
    uint32_t pid, user;
} vp_collector_address;

typedef struct {
    double period;
    unsigned flags;
    uint32_t root;
    vp_open_mode mode;
    int fd;
    vp_collector_address collector;
    char path[VP_MAX_NAME];
} vp_settings;

bool vp_check_period(double period, vp_error *error);

static inline uint64_t vp_period_ns(const vp_settings *settings) {
    return (uint64_t)(settings->period * 1e9 + 0.5);
}

/* Whether another process can add to the output. */
static inline bool vp_can_be_joined(const vp_settings *settings) {
    return !(settings->flags & VMPROF_CLASSIC) && settings->mode != VP_OPEN_DESCRIPTOR;
}

void vp_settings_to_text(const vp_settings *settings, vp_buffer *text);
/* False if the text is not such. */
bool vp_settings_from_text(const char *text, vp_settings *settings);
/* False unless this process is part of a run, and is to be recorded. */
bool vp_settings_from_environment(vp_settings *settings);
/* Whether the environment asks this process to let `vmprof attach` in. */
bool vp_environment_allows_attach(void);
