/* The parts of Linux's stable interface that we need and that not every C library declares. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum {
    VP_FUTEX_PRIVATE = 128,
    VP_FUTEX_WAIT = 0,
    VP_FUTEX_WAKE = 1,
    VP_FUTEX_WAIT_BITSET = 9,
    VP_FUTEX_WAKE_OP = 5 | VP_FUTEX_PRIVATE,
    VP_FUTEX_ADD_ZERO = 1 << 28, /* the operation of VP_FUTEX_WAKE_OP */
};

enum { VP_MEMFD_CLOEXEC = 1, VP_MEMFD_ALLOW_SEALING = 2 };
enum { VP_FCNTL_ADD_SEALS = 1033, VP_FCNTL_GET_SEALS, VP_SEAL_SHRINK = 2 };
enum { VP_PROC_SUPER_MAGIC = 0x9fa0 };

/* Calls added since 5.1 have one number on every CPU. */
enum {
    VP_SYS_CLOSE_RANGE = 436,
    VP_SYS_OPENAT2 = 437,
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
    uint64_t flags;
    uint32_t wakeup_events, breakpoint_type;
    uint64_t breakpoint_address;
} vp_perf_attributes;

enum { VP_PERF_TYPE_SOFTWARE = 1, VP_PERF_TASK_CLOCK = 1, VP_PERF_CLOEXEC = 8 };
#define VP_PERF_DISABLED 1ULL
#define VP_PERF_USER_MODE_ONLY (3ULL << 5) /* exclude_kernel and exclude_hv */
#define VP_PERF_REMOVE_ON_EXEC (1ULL << 36)
#define VP_PERF_IOCTL_ENABLE _IO('$', 0)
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

static inline clockid_t vp_process_clock(uint32_t pid) {
    return (clockid_t)(~pid << 3 | VP_CPU_EXACT);
}

/* The thread that vp_helper_start() last started. */
extern _Atomic uint64_t vp_helper_tid;
