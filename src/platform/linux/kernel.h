/* The parts of Linux's stable interface that we need and that not every C library declares. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum {
    VP_FUTEX_PRIVATE = 128,
    VP_FUTEX_WAIT = 0 | VP_FUTEX_PRIVATE,
    VP_FUTEX_WAKE = 1 | VP_FUTEX_PRIVATE,
    VP_FUTEX_WAKE_OP = 5 | VP_FUTEX_PRIVATE,
    VP_FUTEX_ADD_ZERO = 1 << 28, /* the operation of VP_FUTEX_WAKE_OP */
};

/* Calls added since 5.1 have one number on every CPU. */
enum {
    VP_SYS_PIDFD_OPEN = 434,
    VP_SYS_CLOSE_RANGE = 436,
    VP_SYS_OPENAT2 = 437,
    VP_SYS_PIDFD_GETFD = 438
};
enum { VP_CLOSE_RANGE_UNSHARE = 2, VP_CLONE_NEWTIME = 0x80 };
enum {
    VP_RESOLVE_NO_MAGICLINKS = 2,
    VP_RESOLVE_NO_SYMLINKS = 4,
    VP_RESOLVE_BENEATH = 8,
    VP_RESOLVE_IN_ROOT = 16
};

typedef struct {
    uint64_t flags, mode, resolve;
} vp_open_how;

/* The first, 64-byte version of perf_event_attr. */
typedef struct {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format;
    uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1;
    uint64_t exclude_user : 1, exclude_kernel : 1, exclude_hypervisor : 1, other_flags : 57;
    uint32_t wakeup_events, breakpoint_type;
    uint64_t breakpoint_address;
} vp_perf_attributes;

enum { VP_PERF_TYPE_SOFTWARE = 1, VP_PERF_TASK_CLOCK = 1, VP_PERF_CLOEXEC = 8 };
#define VP_PERF_IOCTL_ENABLE _IO('$', 0)
#define VP_PERF_IOCTL_DISABLE _IO('$', 1)
#define VP_PERF_IOCTL_PERIOD _IOW('$', 4, uint64_t)

typedef enum {
    VP_CPU_TICKS,      /* user and system time, as sampled by the kernel's tick */
    VP_CPU_USER_TICKS, /* the user part of that */
    VP_CPU_EXACT,
} vp_cpu_measure;

/* The clock of a thread of this process; 0 is the calling thread. */
static inline clockid_t vp_thread_clock(uint64_t tid, vp_cpu_measure measure) {
    enum { PER_THREAD = 4 };
    return (clockid_t)(~(uint32_t)tid << 3 | PER_THREAD | measure);
}

/* The thread that vp_helper_start() last started. */
extern _Atomic uint64_t vp_helper_tid;
