/* Windows has a matcher of our own, which must read expressions as the C library's does. */
#include "platform/pattern.h"
#include "testing.h"

static void finds_what_grep_finds(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        /* the expression, a text that has it, and one that has not */
        {"ab", "xaby", "a b"},
        {"^a.c$", "abc", "abcd"},
        {"^(one|two|three)$", "two", "onetwo"},
        {"^(one|two|three)$", "one", "thre"},
        {"^a|b$", "xb", "bxa"},
        {"^(a|b(c|d)*)+e$", "abcdcae", "ace"},
        {"^a?b+c*$", "bb", "aab"},
        {"^(ab){2}$", "abab", "ababab"},
        {"^(ab){2,}$", "ababab", "ab"},
        {"^xa{1,3}$", "xaaa", "xaaaa"},
        {"^xa{0}y$", "xy", "xay"},
        {"^(a*)*b$", "aab", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"},
        {"^(a|)b$", "b", "aab"},
        {"[]x-z-]", "]", "w"},
        {"[^a-c]", "abd", "cab"},
        {"^[[:upper:][:digit:]_]+$", "A_1", "Ab"},
        {"app\\.py\\(", "app.py(", "app-py("},
        {"\\brun\\b", "a.run", "rerun"},
        {"^\\w+\\s\\W$", "a_1 -", "a b"},
        {"caf\xc3\xa9", "un caf\xc3\xa9", "cafe"},
    };
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        vp_error error;
        vp_pattern *pattern = vp_pattern_new(cases[i][0], &error);
        if (!pattern || !vp_pattern_found_in(pattern, cases[i][1]) ||
            vp_pattern_found_in(pattern, cases[i][2]))
            fail_msg("%s", cases[i][0]);
        vp_pattern_free(pattern);
    }
}

static void refuses_what_is_no_expression(void **state) {
    (void)state;
    static const char *const cases[] = {"(a", "[a", "a{3,1}", "a\\", "[z-a]", "(*a)", "a{99999}"};
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        vp_error error;
        if (vp_pattern_new(cases[i], &error))
            fail_msg("%s", cases[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_what_grep_finds),
                                       cmocka_unit_test(refuses_what_is_no_expression)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
