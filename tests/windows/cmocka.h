/* What the C tests use of cmocka, which neither Debian nor conda-forge builds for Windows. */
#pragma once

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state), (*tear_down)(void **state);
};

typedef enum { TEST_PASSED, TEST_FAILED, TEST_SKIPPED } test_outcome;
_Noreturn void end_test(test_outcome outcome);
int run_tests(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **),
              int (*tear_down)(void **));

#define cmocka_unit_test(test) {#test, test}
#define cmocka_unit_test_setup_teardown(test, set_up, tear_down) {#test, test, set_up, tear_down}
#define cmocka_run_group_tests(tests, set_up, tear_down)                                           \
    run_tests(tests, sizeof(tests) / sizeof *(tests), set_up, tear_down)

#define print_message(...) printf(__VA_ARGS__)
#define skip() end_test(TEST_SKIPPED)
#define fail_msg(...)                                                                              \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), end_test(TEST_FAILED))
#define assert_true(value) ((value) ? (void)0 : fail_msg("%s", #value))
#define assert_false(value) assert_true(!(value))
#define assert_null(pointer) assert_true(!(pointer))
#define assert_non_null(pointer) assert_true((uintptr_t)(pointer))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define assert_int_equal(a, b) check_equal((uintmax_t)(a), (uintmax_t)(b), __FILE__, __LINE__)
#define assert_in_range(value, least, most)                                                        \
    check_range((uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most), __FILE__, __LINE__)
#define assert_string_equal(a, b) check_text(a, b, __FILE__, __LINE__)

void check_equal(uintmax_t a, uintmax_t b, const char *file, int line);
void check_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line);
void check_text(const char *a, const char *b, const char *file, int line);
