/* cmocka, with the headers that it needs first, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The next number of the sequence that `*seed` stands for, below `limit`. */
uint64_t random_below(uint64_t *seed, uint64_t limit);
