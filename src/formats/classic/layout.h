/* The numbers and names that the classic format's reader and writer share. */
#pragma once

enum {
    VP_MARKER_SAMPLE = 1,
    VP_MARKER_CODE_NAME,
    VP_MARKER_TRAILER,
    VP_MARKER_INTERPRETER,
    VP_MARKER_HEADER,
    VP_MARKER_START_TIME,
    VP_MARKER_META,
    VP_MARKER_NATIVE_NAME,
    VP_MARKER_FORK_ALLOCATION,
    VP_MARKER_FORK_OBJECTS,
};

enum { VP_TAG_CODE = 1, VP_TAG_JITTED = 3, VP_TAG_ASSEMBLER = 6, VP_TAG_NATIVE = 7 };

enum { VP_CLASSIC_MAX_SLOTS = 65536 };

/* Marks the files of a fork of vmprof, whose version 7 is not the original's. */
#define VP_META_FORK "start_time_offset"

/* Facts that the format has no field for travel as metadata under these keys. */
#define VP_META_OURS "vmprof."
#define VP_META_VM VP_META_OURS "vm"
#define VP_META_CLOCK VP_META_OURS "clock"
#define VP_META_PID VP_META_OURS "pid"
#define VP_META_ASKED_PERIOD VP_META_OURS "asked_period_ns"
#define VP_META_OS_CPU VP_META_OURS "os_cpu_ns"
#define VP_META_CUT_OFF VP_META_OURS "cut_off"
#define VP_META_LOST VP_META_OURS "lost."     /* followed by a vp_lost_reason */
#define VP_META_CAVEAT VP_META_OURS "caveat." /* followed by a number */
