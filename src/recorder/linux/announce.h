/* Tells a collector in another process of this one's modules. */
#pragma once

#include "recorder/ring.h"
#include "walk/native/elf/mappings.h"

typedef struct {
    vp_message header;
    uint64_t number;
    vp_mapping mapping; /* without its name */
    char name[];
} vp_module_message;

/* Does nothing the second time. Safe in a signal handler. */
void vp_announce_module(uint32_t module);
/* For a new ring. */
void vp_forget_announced_modules(void);
