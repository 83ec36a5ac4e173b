/* Text alone is judged here: nothing is looked up or connected to. */
#include "testing.h"

#include "base/address.h"

static void credentials_travel_encrypted_or_stay_on_this_machine(void **state) {
    (void)state;
    static const struct {
        const char *address;
        bool local;
    } cases[] = {
        {"http://127.0.0.1:4040", true},     {"http://localhost/path", true},
        {"http://[::1]:4040", true},         {"http://server.invalid", false},
        {"http://localhost.invalid", false}, {"http://127.0.0.1.invalid", false},
    };
    vp_error error;
    bool local;
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        assert_true(vp_check_address(cases[i].address, false, &local, &error));
        assert_int_equal(local, cases[i].local);
        assert_int_equal(vp_check_address(cases[i].address, true, &local, &error), cases[i].local);
    }
    assert_true(vp_check_address("https://server.invalid", true, &local, &error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_travel_encrypted_or_stay_on_this_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
