/* Selecting part of a profile, and reshaping its stacks. */
#pragma once

#include "profile/profile.h"

/* A sample must pass every kind of rule. Two rules of one kind are alternatives, except for labels
 * with different keys. Patterns are extended regular expressions. */
typedef enum {
    VP_RULE_LABEL,   /* "key" or "key=value" */
    VP_RULE_THREAD,  /* an ID, or a pattern for the name */
    VP_RULE_PROCESS, /* a pid, or a pattern for the command */
    VP_RULE_FROM,    /* seconds since the profile's start */
    VP_RULE_TO,
    VP_RULE_FOCUS, /* a pattern for the name, file or module of any frame */
    VP_RULE_HIDE,
    VP_RULE_GROUP, /* "thread", "process" or a label's key: puts a marker at each stack's root */
    VP_RULE_KINDS
} vp_rule_kind;

typedef struct {
    vp_rule_kind kind;
    const char *value;
} vp_rule;

/* The `file` of the marker functions that VP_RULE_GROUP makes. */
#define VP_GROUP_FILE "<group>"
/* A note that samples were left out, so that what the OS charged no longer compares with them. */
#define VP_NOTE_FILTERED "filtered"
/* A note that some of a process's stacks were left out, and not only some of its time. */
#define VP_NOTE_SOME_STACKS "some_stacks"
/* A note of the time at which a range ends, if the recording went on after it. */
#define VP_NOTE_CUT_AT "cut_at_ns"

/* A new profile that holds nothing but what the selected samples need. NULL on failure. */
vp_profile *vp_profile_filter(const vp_profile *profile, const vp_rule *rules, size_t count,
                              vp_error *error);

/* When the first process or sample began, and when the last sample or status was written. Both
 * are 0 if the profile has no times. */
void vp_profile_span(const vp_profile *profile, uint64_t *start_ns, uint64_t *end_ns);
