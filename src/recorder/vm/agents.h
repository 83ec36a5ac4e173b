/* Tells system profilers about JIT code. Everything here needs the lock, unless it says not. */
#pragma once

#include "base/error.h"
#include "recorder/vm/jit_map.h"

/* From `address` up to the next row's, the code runs this line. */
typedef struct {
    uintptr_t address;
    uint32_t line;
    const char *file;
} vp_agent_line;

typedef struct {
    const void *start;
    size_t size;
    const char *name; /* one line of text */
    const vp_agent_line *lines;
    size_t line_count;
} vp_agent_code;

/* A member that is NULL has nothing to do. */
typedef struct {
    const char *name;
    bool (*available)(void); /* called without the lock */
    bool (*open)(vp_error *error);
    bool (*add)(const vp_agent_code *code, vp_error *error);
    bool (*remove)(uintptr_t start, vp_error *error);
    bool (*close)(vp_error *error);
} vp_agent;

vmprof_result vp_agents_add(const vp_jit_block *block);
vmprof_result vp_agents_remove(const vp_jit_block *block);
