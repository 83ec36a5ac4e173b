/* How a process or its recording ends. */
#pragma once

#include <stdint.h>

typedef enum {
    VP_ENDING_NONE,    /* still recording, or cut off */
    VP_ENDING_STOPPED, /* the recording was stopped or rotated, and the program went on */
    VP_ENDING_EXITED,  /* `code` is the exit status */
    VP_ENDING_EXEC,
    VP_ENDING_KILLED, /* `code` is the signal; its parent says so */
    VP_ENDING_GONE,   /* it ended without a word, and a collector that outlived it kept all */
} vp_ending;

/* How a process ended, as seen by whoever waited for it. It concerns the last process of that pid
 * to start before `time_ns`. */
typedef struct {
    uint32_t pid;
    uint64_t time_ns;
    vp_ending ending;
    int32_t code;
} vp_exit;
