/* Whose code a function is, as far as its path tells. */
#pragma once

#include "profile/records.h"

typedef enum {
    VP_ORIGIN_OTHER,    /* not code of a VM */
    VP_ORIGIN_STANDARD, /* the VM's own library */
    VP_ORIGIN_PACKAGE,  /* an installed package */
    VP_ORIGIN_USER,
} vp_origin;

vp_origin vp_origin_of(const vp_function *function);
/* Whether a native module is part of the system, of a VM or of an installed package. */
bool vp_is_installed_module(const char *path);
/* The end of a path that identifies a source file: "json/decoder.py", "numpy/fft.py", "app.py". */
const char *vp_short_path(const char *path);
