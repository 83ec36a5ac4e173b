/* Whose code a function is, as far as its path tells. */
#pragma once

#include "profile/profile.h"

typedef enum {
    VP_ORIGIN_OTHER,    /* not code of a VM */
    VP_ORIGIN_STANDARD, /* the VM's own library */
    VP_ORIGIN_HOST,     /* the installed program that runs the user's code, such as a server */
    VP_ORIGIN_PACKAGE,  /* an installed package */
    VP_ORIGIN_USER,
} vp_origin;

/* The file of a function that cloudpickle sent to a worker. */
#define VP_SHIPPED_FILE "<dynamic-code>"

vp_origin vp_origin_of(const vp_function *function);
/* Whether a native module is part of the system, of a VM or of an installed package. */
bool vp_is_installed_module(const char *path);
/* The origin of each function, for the caller to free; NULL when memory ran out. It differs for the
 * package of an installed program. That is the user's if it runs no other code of theirs, and
 * otherwise their host. */
uint8_t *vp_origins_of(const vp_profile *profile);
/* Whether a module is the C or C++ library, or another that every program has. */
bool vp_is_system_library(const char *path);
/* A library's file from the root of its package, such as "numpy/fft.py"; NULL for any other. */
const char *vp_library_path(const char *path);
/* The end of a path that identifies a source file: "json/decoder.py", "numpy/fft.py", "app.py". */
const char *vp_short_path(const char *path);
