/* Time, memory and facts about this process. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

/* Safe in a signal handler. */
uint64_t vp_monotonic_ns(void);
uint64_t vp_unix_ns(void);
uint32_t vp_process_id(void);
uint32_t vp_parent_process_id(void);
/* Whether this is the first process of the run whose launcher gave it `root`. */
bool vp_is_first_process(uint32_t root);
/* Sleeps while `*word` is `expected`, for at most `timeout_ns`. It may return early. */
void vp_wait_on(atomic_uint *word, unsigned expected, uint64_t timeout_ns);
void vp_wake_all(atomic_uint *word);

/* Keeps the program's signal handlers off this thread for a moment. Safe in a signal handler. */
typedef struct {
    uint64_t words[16];
} vp_signal_mask;
void vp_signals_hold(vp_signal_mask *before);
void vp_signals_release(const vp_signal_mask *before);

/* Zeroed memory that costs nothing until it is touched; NULL when there is none. */
void *vp_pages_map(size_t size);
void vp_pages_unmap(void *pages, size_t size);
/* Whether the program may run short of address space for what we map. */
bool vp_address_space_is_limited(void);

/* As getenv(), but NULL in a program that has more privileges than whoever started it. */
const char *vp_trusted_environment(const char *name);
uint64_t vp_process_cpu_ns(void);

/* These open files, so they are for the collector's thread. */
uint64_t vp_resident_bytes(void);
/* The program's arguments, each followed by a NUL. Long ones may be cut. */
void vp_process_arguments(vp_buffer *arguments);
