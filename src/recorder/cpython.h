/* What the recorder does to a CPython in its own process, beyond reading it. */
#pragma once

#include "walk/cpython/cpython.h"

/* Registers the walker, and arranges to hear what it cannot see for itself: a code object's death,
 * and the interpreter's end. False if the process has one already. */
bool vp_adopt_cpython(vp_cpython *python, const vp_own_image *module);
/* Finishes that at once, on a thread that holds the GIL. False if it has raised an exception. */
bool vp_watch_cpython(void);

/* Sets the walker's `own_state`, if there is a quick way to it. Each system has its own. */
void vp_find_own_state(vp_cpython *python, const vp_own_image *module);

/* The address of one of the interpreter's functions; 0 if it has none of that name. */
static inline uintptr_t vp_cpython_function(const vp_cpython *python, const char *name) {
    return vp_loaded_image_symbol(&python->image, &VP_TRUSTING_READER, name);
}
