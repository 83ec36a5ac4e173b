#include "testing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"

static void map_agrees_with_an_array(void **state) {
    (void)state;
    enum { KEYS = 500 };
    uint64_t expected[KEYS] = {0}, seed = 1;
    vp_map map = {0};
    for (uint64_t step = 1; step < 100000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_int_equal(vp_map_get(&map, key), expected[key]);
        if (random_below(&seed, 2)) {
            assert_true(vp_map_put(&map, key, step));
            expected[key] = step;
        } else {
            assert_int_equal(vp_map_remove(&map, key), expected[key]);
            expected[key] = 0;
        }
    }
    vp_map_free(&map);
}

static void interning_numbers_each_string_once(void **state) {
    (void)state;
    vp_intern table = {0};
    for (int round = 0; round < 2; round++)
        for (uint32_t i = 1; i <= 1000; i++) {
            char text[32];
            int length = snprintf(text, sizeof text, "function number %u", i);
            assert_int_equal(vp_intern_add(&table, text, (size_t)length), i);
            assert_string_equal(vp_intern_get(&table, i)->bytes, text);
        }
    vp_intern_free(&table);
}

static void buffer_formats_text_of_any_length(void **state) {
    (void)state;
    vp_buffer buffer = {0};
    vp_buffer_printf(&buffer, "%1000s", "x");
    vp_buffer_add_varint(&buffer, 300);
    assert_int_equal(buffer.size, 1002);
    assert_string_equal(vp_buffer_text(&buffer) + 999, "x\xac\x02");
    vp_buffer_free(&buffer);
}

static void json_holds_any_text_and_number(void **state) {
    (void)state;
    vp_json json = {0}, items = {0};
    vp_json_begin_array(&json, NULL);
    vp_json_move_items(&json, &items);
    vp_json_string(&json, NULL, "</\"\\\n\033\xff\xe2\x80\xa8é");
    vp_json_signed(&items, NULL, INT64_MIN);
    vp_json_fixed(&items, NULL, 1000050, 6);
    vp_json_fixed(&items, NULL, 20000000, 6);
    vp_json_move_items(&json, &items);
    vp_json_double(&json, NULL, -0.25);
    vp_json_double(&json, NULL, -1e-9);
    vp_json_double(&json, NULL, NAN);
    vp_json_end_array(&json);
    assert_string_equal(vp_buffer_text(&json.text),
                        "[\"\\u003c/\\\"\\\\\\n\\u001b\\\\xff\\u2028é\","
                        "-9223372036854775808,1.00005,20,-0.25,0,null]");
    vp_buffer_free(&json.text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(interning_numbers_each_string_once),
        cmocka_unit_test(buffer_formats_text_of_any_length),
        cmocka_unit_test(json_holds_any_text_and_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
