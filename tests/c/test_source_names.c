#include "testing.h"

#include "base/short_name.h"
#include "symbols/source_names.h"

static vp_buffer name;

static void tools_names_become_the_sources(void **state) {
    (void)state;
    static const struct {
        const char *symbol, *source;
        vp_wrapping wrapping;
    } cases[] = {
        {"__pyx_f_7sklearn_5_near_9ArgKmin64__compute_and_reduce", "ArgKmin64._compute_and_reduce"},
        {"__pyx_pw_7sklearn_5_near_9ArgKmin64_3__init__", "ArgKmin64.__init__", 2},
        {"__pyx_pf_7sklearn_5_near_12lloyd_iter._omp_fn", "lloyd_iter", 1},
        {"__pyx_pf_5_near_4calc_sum", "calc_sum", 1},
        {"__pyx_pw_5_near_3add_one", "add_one", 2},
        {"__pyx_pf_5_near_4Tree_5depth___get__", "Tree.depth.__get__", 1},
        {"__pyx_fuse_1__pyx_f_5_near__gemm", "_gemm"},
        {"__pyx_gb_5_near_4walk_2generator", "walk"},
        {"__Pyx_CyFunction_Vectorcall_O", "", VP_WRAPS_ANYTHING},
        {"CPyDef_lines___Line___is_comment", "lines.Line.is_comment"},
        {"CPyPy_linegen____starts_statement", "linegen._starts_statement", 2},
        {"CPyDef_pytree___leaves_Leaf_gen_____mypyc_generator_helper__", "pytree.Leaf.leaves"},
        {"CPyDef_pytree___leaves_Leaf_gen_____next__", "pytree.Leaf.leaves", 1},
        {"CPyDef_rusty_____top_level__", "rusty.<module>"},
        {"<app::Frame>::__pymethod_collect__", "<app::Frame>::collect", 1},
        {"app::__pyfunction_sum_all", "app::sum_all", 1},
        {"pybind11::cpp_function::initialize<pybind11_init_m(pybind11::module_&)::{lambda(int)#2}, "
         "long, int>()::{lambda()#3}::_FUN",
         "pybind11_init_m::{lambda#2}"},
        {"pybind11::cpp_function::initialize<int (*&)(int), int>()::{lambda()#3}::_FUN", "",
         VP_WRAPS_ANYTHING},
        {"deflate", ""},
    };
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        name.size = 0;
        vp_wrapping wrapping = vp_add_source_name(&name, cases[i].symbol, "/lib/_near.abi3.so");
        assert_string_equal(vp_buffer_text(&name), cases[i].source);
        assert_int_equal(wrapping, cases[i].wrapping);
    }
}

static void numbas_names_become_pythons(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"_ZN8__main__7conv_3dB2v1B4c8tJEx", "conv_3d"},
        {"_ZN7cpython3app4math6Basket5totalB3v12B4c8tJEx", "Basket.total"},
        {"_ZN3app4make12_3clocals_3e4implB2v3E", "make.<locals>.impl"},
        {"_ZN3app15gr_c3_b6_c3_9feB2v1E", "größe"},
        {"__gufunc__._ZN13_3cdynamic_3e25__numba_parfor_gufunc_0x7B2v6E", VP_PARALLEL_LOOP},
        {"_ZN3app5plainB5cxx11Ev", ""},
    };
    for (size_t i = 0; i < VP_COUNT(pairs); i++) {
        name.size = 0;
        vp_add_generated_name(&name, pairs[i][0]);
        assert_string_equal(vp_buffer_text(&name), pairs[i][1]);
    }
}

static void a_long_name_loses_what_tells_least(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"std::vector<int, std::allocator<int> >::push", "std::vector::push"},
        {"polars_core::frame::group_by::Groups::sum", "…group_by::Groups::sum"},
        {"<app::Ledger<u8> as core::ops::Add>::add", "app::Ledger::add"},
        {"EuclideanArgKmin64._compute_and_reduce", "EuclideanArgKmin64._com…"},
        {"libscipy_openblas64_-6bb31eeb.so+0x39aac0", "…4_-6bb31eeb.so+0x39aac0"},
        {"total = shop.basket.items.count(order)", "total = shop.basket.ite…"},
    };
    for (size_t i = 0; i < VP_COUNT(pairs); i++) {
        name.size = 0;
        vp_add_fitted_name(&name, pairs[i][0], 24);
        assert_string_equal(vp_buffer_text(&name), pairs[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tools_names_become_the_sources),
        cmocka_unit_test(numbas_names_become_pythons),
        cmocka_unit_test(a_long_name_loses_what_tells_least),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    vp_buffer_free(&name);
    return failed;
}
