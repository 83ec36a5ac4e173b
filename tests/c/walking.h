/* Whole walks of the native stack, for the unwinder's tests. */
#pragma once

#include "unwind/unwind.h"

enum { LONGEST_WALK = 128 };

typedef struct {
    size_t count;
    uintptr_t pcs[LONGEST_WALK];
    vp_place places[LONGEST_WALK];
    vp_step ending;
} walk;

/* Safe in a signal handler. */
void walk_from(vp_cursor *cursor, vp_view *view, walk *result);
/* Its functions from leaf to root, as "leaf;caller;...;", valid until the next call. */
const char *walk_names(const walk *result);
/* A function of a library that is built from tests/fixtures/. */
void *fixture_function(const char *library, const char *name, void **handle);
