/* A seeded driver for the harnesses in tests/fuzz/. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* VMPROF_FUZZ_ROUNDS, or enough for a short pass. */
size_t fuzz_rounds(void);
/* Gives the harness that many changed and cut copies of `original`. If VMPROF_FUZZ_SEEDS names a
 * folder, the original is left there for libFuzzer, as NAME.SIZE. */
void mutate(const char *name, int (*harness)(const uint8_t *, size_t), const void *original,
            size_t size);
