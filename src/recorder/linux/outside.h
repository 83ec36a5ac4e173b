/* Recording for a collector in another process. The program gets no thread and keeps no descriptor
 * of ours, and its allocator is never called. */
#pragma once

#include "recorder/session.h"

extern const vp_collection vp_outside_collection;

/* For a session that was handed over, whose collector knows the process already. */
bool vp_outside_resume(vp_error *error);
/* Keeps the program's arguments, as the loader gives them to a constructor. */
void vp_note_arguments(int count, char **arguments);

/* The preloaded library exports this. If it records the process, it stops, fills these in and gives
 * 1. It gives 0 if it does not, and -1 if it is of another version and so goes on. */
typedef struct {
    vp_handover recording;
    vp_settings settings;
    bool cannot_join;
    const char *library; /* its own path */
} vp_preloaded;
typedef int vp_hand_over_function(const char *version, vp_preloaded *preloaded);

#define VP_HAND_OVER_VERSION VP_VERSION ", layout 2"
