/* cmocka, with the headers that it needs first, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The next number of the sequence that `*seed` stands for, below `limit`. */
uint64_t random_below(uint64_t *seed, uint64_t limit);

/* Fails unless there is a text, and it holds `part`. */
void assert_holds(const char *text, const char *part);

/* Says why a test does not run, and logs that for scripts/check-skips. */
void log_skip(const char *test, const char *reason);
_Noreturn void skip_test(const char *test, const char *reason);
#define skip_because(reason) skip_test(__func__, reason)

/* A skip without a reason would get past that check. */
#ifndef TESTING_DEFINES_SKIP
#undef skip
#endif
