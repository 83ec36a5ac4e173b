/* Whole walks of the native stack, for the unwinder's tests. */
#pragma once

#include "walk/native/unwind.h"

enum { LONGEST_WALK = 128 };

typedef struct {
    size_t count;
    uintptr_t pcs[LONGEST_WALK];
    vp_place places[LONGEST_WALK];
    vp_step ending;
} walk;

/* Safe in a signal handler. */
void walk_from(vp_cursor *cursor, vp_memory_reader *memory, walk *result);
/* Its functions from leaf to root, as "leaf;caller;...;", valid until the next call. */
const char *walk_names(const walk *result);
/* A function of a library that is built from tests/fixtures/. */
void *fixture_function(const char *library, const char *name, void **handle);

/* One test for each build of tests/fixtures/native/frames.c, with its name as the state. */
#define FOR_LIBRARY(test, name) {(name), (test), .initial_state = (name)}
#define FOR_EACH_FRAMES_LIBRARY(test)                                                              \
    FOR_LIBRARY(test, "frames_plain"), FOR_LIBRARY(test, "frames_pointer"),                        \
        FOR_LIBRARY(test, "frames_debug"), FOR_LIBRARY(test, "frames_hardened"),                   \
        FOR_LIBRARY(test, "frames_bare")
