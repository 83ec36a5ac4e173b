#include "cmocka.h"

static jmp_buf after_test;

void end_test(test_outcome outcome) {
    longjmp(after_test, outcome);
}

void check_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line) {
    if (value >= least && value <= most)
        return;
    printf("%s:%d: %ju is not from %ju to %ju", file, line, value, least, most);
    end_test(TEST_FAILED);
}

void check_equal(uintmax_t a, uintmax_t b, const char *file, int line) {
    check_range(a, b, b, file, line);
}

void check_text(const char *a, const char *b, const char *file, int line) {
    if (strcmp(a, b) == 0)
        return;
    printf("%s:%d: \"%s\" is not \"%s\"", file, line, a, b);
    end_test(TEST_FAILED);
}

static test_outcome run_test(const struct CMUnitTest *test, void *state) {
    switch (setjmp(after_test)) {
    case TEST_FAILED:
        return TEST_FAILED;
    case TEST_SKIPPED:
        return TEST_SKIPPED;
    default:
        assert_false(test->set_up && test->set_up(&state));
        test->run(&state);
        assert_false(test->tear_down && test->tear_down(&state));
        return TEST_PASSED;
    }
}

int run_tests(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **),
              int (*tear_down)(void **)) {
    static const char *const WORDS[] = {"passed", "FAILED", "skipped"};
    void *state = NULL;
    if (set_up && set_up(&state))
        return 1;
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        test_outcome outcome = run_test(&tests[i], state);
        printf(" %s %s\n", tests[i].name, WORDS[outcome]);
        fflush(stdout);
        failures += outcome == TEST_FAILED;
    }
    return failures + (tear_down && tear_down(&state));
}
