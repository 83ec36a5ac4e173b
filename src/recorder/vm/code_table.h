/* How registered code objects are stored: written under the lock, and read without it. */
#pragma once

#include "recorder/vm/registry.h"

/* A kind and a file, which many code objects share. */
typedef struct {
    uint64_t hash;
    size_t users;
    const char *kind;
    char file[]; /* followed by the kind */
} vp_code_origin;

typedef struct {
    vp_code_origin *origin;
    uint32_t line, line_table_size;
    uint16_t name_size; /* with its NUL */
    bool retired;
    char name[]; /* followed by the line table */
} vp_registered_code;

enum { VP_CODES_IN_PAGE = 4096 };

typedef struct {
    _Atomic(vp_registered_code *) codes[VP_CODES_IN_PAGE];
    uint32_t released;
} vp_code_page;

extern _Atomic(vp_code_page *) vp_code_pages[VP_FIRST_DESCRIBED_CODE / VP_CODES_IN_PAGE];

/* NULL if there is none. Safe in a signal handler. */
vp_registered_code *vp_code_table_find(vmprof_code code);
