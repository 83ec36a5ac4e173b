/* The process and thread that other profilers put before the frames of a folded stack. */
#pragma once

#include "profile/records.h"

typedef struct {
    uint32_t pid;
    uint64_t tid;
    const char *command, *thread_name;
    bool is_austin;
} vp_folded_owner;

/* How many bytes at the start of a stack name its owner; 0 if none do. */
size_t vp_folded_owner_size(const char *stack);
/* Cuts up those bytes, and the result points into them. */
vp_folded_owner vp_parse_folded_owner(char *text);
