/* What the recorder does to a CPython in its own process, beyond reading it. */
#pragma once

#include "walk/cpython/cpython.h"

/* Registers the walker, and arranges to hear what it cannot see for itself: a code object's death,
 * and the interpreter's end. False if the process has one already. */
bool vp_adopt_cpython(vp_cpython *python, const vp_own_image *module);
/* Finishes that at once, on a thread that holds the GIL. False if it has raised an exception. */
bool vp_watch_cpython(void);

/* Called with the GIL, once in each life of the interpreter, and raises nothing. The preloaded
 * library has its own. */
void vp_on_cpython_start(const vp_cpython *python);

/* Sets the walker's `own_state`, if there is a quick way to it. Each system has its own. */
void vp_find_own_state(vp_cpython *python, const vp_own_image *module);

/* The address of one of the interpreter's functions; 0 if it has none of that name. */
static inline uintptr_t vp_cpython_function(const vp_cpython *python, const char *name) {
    return vp_loaded_image_symbol(&python->image, &VP_TRUSTING_READER, name);
}

/* Given a list of functions, these declare the members of `api`, and fill them from `python`. The
 * second clears `found` if one is missing. */
/* NOLINTBEGIN(bugprone-macro-parentheses): their arguments are types */
#define VP_DECLARE_PYTHON_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
#define VP_FIND_PYTHON_FUNCTION(result, name, ...)                                                 \
    api.name = (result (*)(__VA_ARGS__))vp_cpython_function(python, #name);                        \
    found &= api.name != NULL;
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct vp_python_object vp_python_object;

enum { VP_NO_ARGUMENT = 4, VP_ONE_ARGUMENT = 8 };

/* A PyMethodDef. */
typedef struct {
    const char *name;
    vp_python_object *(*function)(vp_python_object *self, vp_python_object *argument);
    int flags;
    const char *documentation;
} vp_python_method;
