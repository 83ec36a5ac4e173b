#include "testing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "collector/command_name.h"
#include "profile/records.h"
#include "symbols/names.h"

static vp_demangler *demangler;
static vp_buffer name;

static const char *demangled(const char *symbol) {
    name.size = 0;
    return vp_demangle(demangler, symbol, &name) ? vp_buffer_text(&name) : symbol;
}

static void check(const char *const pairs[][2], size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_string_equal(demangled(pairs[i][0]), pairs[i][1]);
}

static void a_title_keeps_no_option_or_path(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"nginx: master process nginx -c /etc/n.conf", "nginx: master process nginx"},
        {"redis-server unixsocket:/run/r.sock", "redis-server"},
        {"/opt/chrome --type=gpu --token=a/b", "chrome"},
        {"/home/My Files - old/my app", "my app"},
    };
    for (size_t i = 0; i < VP_COUNT(pairs); i++) {
        name.size = 0;
        vp_add_command_name(&name, pairs[i][0], strlen(pairs[i][0]) + 1);
        assert_string_equal(vp_buffer_text(&name), pairs[i][1]);
    }
}

static void suffixes_go(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"f.cold", "f"},
        {"f.isra.0.part.12.constprop.3", "f"},
        {"f.lto_priv.0.cold", "f"},
        {"_ZN1a1bE.llvm.1234567", "_ZN1a1bE"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"runtime.main", "runtime.main"},
        {"_ZN4core..fmt1aE", "_ZN4core..fmt1aE"},
        {".cold", ".cold"},
    };
    for (size_t i = 0; i < VP_COUNT(pairs); i++) {
        char text[64];
        snprintf(text, sizeof text, "%s", pairs[i][0]);
        vp_name_drop_suffixes(text);
        assert_string_equal(text, pairs[i][1]);
    }
}

static void rust(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN33_$LT$a..B$u20$as$u20$c..Draw$GT$_4draw17h0123456789abcdefE",
         "<a::B as c::Draw>_::draw"},
        {"_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"},
        {"_RNCNvCs1_3app4mains_0B3_", "app::main::{closure#1}"},
        {"_RINvC3app3sumRShTlEKj10_E", "app::sum::<&[u8], (i32,), 16>"},
        {"_RNvXC3appINtB2_3BoxdENtB2_5Shape4area", "<app::Box<f64> as app::Shape>::area"},
        {"_RNvB_1a", "_RNvB_1a"},
        {"_Reserved", "_Reserved"},
    };
    check(pairs, VP_COUNT(pairs));
}

static void need_cpp(void) {
    if (!dlopen("libstdc++.so.6", RTLD_LAZY))
        skip_because("libstdc++ is not installed");
}

static void cpp(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"_ZNK2ns5Shape4areaEv", "ns::Shape::area"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_Z5applyPFviE", "apply"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN1AclEi", "A::operator()"},
        {"_ZN1AltERKS_", "A::operator<"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_Z1f1AS_S_S_S_S_S_S_S_S_S_S_S_S_S_", "f"},
        {"_Z", "_Z"},
    };
    need_cpp();
    check(pairs, VP_COUNT(pairs));
}

static void names_that_explode_are_cut_or_left(void **state) {
    (void)state;
    vp_buffer bomb = {0};
    vp_buffer_add_text(&bomb, "_RINvC1a1fTllE");
    for (size_t previous = 8; bomb.size < 52;) { /* each tuple is two of the one before */
        char digit = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"[previous - 1];
        previous = bomb.size - 2;
        vp_buffer_printf(&bomb, "TB%c_B%c_E", digit, digit);
    }
    vp_buffer_add_text(&bomb, "E");
    assert_in_range(strlen(demangled(vp_buffer_text(&bomb))), 300, VP_MAX_NAME);

    bomb.size = 0;
    vp_buffer_add_text(&bomb, "_Z1f1AIiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        vp_buffer_printf(&bomb, "S_IS%c_S%c_E", *digit, *digit);
    const char *symbol = vp_buffer_text(&bomb);
    need_cpp();
    assert_false(vp_demangle_in_process(symbol, &name));
    assert_string_equal(demangled(symbol), symbol);
    assert_string_equal(demangled("_Z1f1AS_S_S_S_S_S_S_S_S_S_S_S_S_S_"), "f");
    vp_buffer_free(&bomb);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_title_keeps_no_option_or_path),
        cmocka_unit_test(suffixes_go),
        cmocka_unit_test(rust),
        cmocka_unit_test(cpp),
        cmocka_unit_test(names_that_explode_are_cut_or_left),
    };
    demangler = vp_demangler_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    vp_demangler_free(demangler);
    vp_buffer_free(&name);
    return failed;
}
