/* The methods of an extension module that its data does not show. For the collector. */
#pragma once

#include "walk/cpython/methods.h"
#include "walk/walker.h"

typedef struct {
    const char *path, *name;
    uintptr_t bias, start, end; /* of its code */
    size_t searched_size;       /* of its dict, which grows while it is being imported */
} vp_py_extension;

/* Adds what it finds to `methods`. False, at little cost, if the dict has not grown. */
bool vp_py_find_live_methods(vp_walker *python, vmprof_walk *walk, vp_py_extension *extension,
                             vp_py_methods *methods);
