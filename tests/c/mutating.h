/* A seeded driver for the harnesses in tests/fuzz/. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* VMPROF_FUZZ_ROUNDS, or enough for a short pass. */
size_t fuzz_rounds(void);
/* Gives the harness that many changed and cut copies of `original`. */
void mutate(int (*harness)(const uint8_t *, size_t), const void *original, size_t size);
