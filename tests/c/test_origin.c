#include "testing.h"

#include "base/compiler.h"
#include "profile/origin.h"

static void tells_whose_code_a_path_holds(void **state) {
    (void)state;
    static const struct {
        const char *path, *short_path;
        vp_origin origin;
    } cases[] = {
        {"/usr/lib/python3.11/json/decoder.py", "json/decoder.py", VP_ORIGIN_STANDARD},
        {"/env/lib/python3.11/site-packages/a/b.py", "a/b.py", VP_ORIGIN_PACKAGE},
        {"/shop/lib/queue.py", "queue.py", VP_ORIGIN_USER},
        {"C:\\Python314\\Lib\\json\\decoder.py", "json\\decoder.py", VP_ORIGIN_STANDARD},
        {"C:\\conda\\envs\\shop\\lib\\threading.py", "threading.py", VP_ORIGIN_STANDARD},
        {"C:/Python314/Lib/_weakrefset.py", "_weakrefset.py", VP_ORIGIN_STANDARD},
        {"C:/Python314/Lib\\queue.py", "queue.py", VP_ORIGIN_STANDARD},
        {"D:\\Lib\\tools\\Python\\Lib\\re\\_parser.py", "re\\_parser.py", VP_ORIGIN_STANDARD},
        {"C:\\env\\Lib\\site-packages\\a\\lib\\io.py", "a\\lib\\io.py", VP_ORIGIN_PACKAGE},
        {"C:\\shop\\Lib\\orders.py", "orders.py", VP_ORIGIN_USER},
        {"C:\\shop\\lib\\__init__.py", "lib\\__init__.py", VP_ORIGIN_USER},
        {"C:\\shop\\lib\\", "", VP_ORIGIN_USER},
    };
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        vp_function function = {.kind = "python", .name = "f", .file = cases[i].path};
        assert_string_equal(vp_short_path(cases[i].path), cases[i].short_path);
        assert_int_equal(vp_origin_of(&function), cases[i].origin);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tells_whose_code_a_path_holds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
