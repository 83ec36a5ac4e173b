#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "base/compiler.h"
#include "recorder/vm/code_table.h"
#include "testing.h"

static vmprof_code add(const char *name, const char *file) {
    vmprof_code code = 0;
    assert_int_equal(vmprof_register_code(&(vmprof_code_info){"toy", name, file, 7}, &code),
                     VMPROF_OK);
    return code;
}

static void copies_what_it_is_given(void **state) {
    (void)state;
    char kind[] = "regex", name[] = "a::b\nc", file[] = "C:\\x.toy", table[] = {1, 0, 2};
    vmprof_code code, bare;
    assert_int_equal(
        vmprof_register_code(&(vmprof_code_info){kind, name, file, 3, table, 3}, &code), VMPROF_OK);
    assert_int_equal(vmprof_register_code(&(vmprof_code_info){.name = "f"}, &bare), VMPROF_OK);
    kind[0] = name[0] = file[0] = table[2] = '?';
    vmprof_code_info info;
    assert_true(vp_registry_get(code, &info));
    assert_string_equal(info.kind, "regex");
    assert_string_equal(info.name, "a::b\nc");
    assert_string_equal(info.file, "C:\\x.toy");
    assert_int_equal(info.line, 3);
    assert_int_equal(info.line_table_size, 3);
    assert_memory_equal(info.line_table, "\1\0\2", 3);
    assert_true(vp_registry_get(bare, &info));
    assert_string_equal(info.kind, "vm");
    assert_string_equal(info.file, "");
}

static void refuses_bad_input(void **state) {
    (void)state;
    static char too_long[VMPROF_MAX_TEXT + 2];
    memset(too_long, 'x', VMPROF_MAX_TEXT + 1);
    const struct {
        vmprof_code_info info;
        const char *complaint;
    } cases[] = {{{"toy", NULL}, "needs a name"},
                 {{"toy", ""}, "needs a name"},
                 {{"toy", too_long}, "name is longer"},
                 {{"toy", "f", too_long}, "file is longer"},
                 {{too_long, "f"}, "kind is longer"},
                 {{"a:b", "f"}, "one word"},
                 {{"", "f"}, "one word"},
                 {{"toy", "f", "", 0, "", SIZE_MAX}, "table"}};
    vmprof_code code = 0;
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        assert_int_equal(vmprof_register_code(&cases[i].info, &code), VMPROF_INVALID);
        assert_non_null(strstr(vmprof_error(), cases[i].complaint));
        assert_int_equal(code, 0);
    }
    assert_int_equal(vmprof_register_code(NULL, &code), VMPROF_INVALID);
    assert_int_equal(vmprof_register_code(&(vmprof_code_info){.name = "f"}, NULL), VMPROF_INVALID);
    code = add(too_long + 1, too_long + 1);
    assert_int_equal(vmprof_retire_code(code), VMPROF_OK);
    assert_int_equal(vmprof_retire_code(code), VMPROF_INVALID);
    assert_int_equal(vmprof_retire_code(0), VMPROF_INVALID);
    assert_int_equal(vmprof_retire_code(UINT32_MAX), VMPROF_INVALID);
}

static void keeps_retired_code_for_two_drains(void **state) {
    (void)state;
    vmprof_code_info info;
    vmprof_code early = add("early", "a"), late = add("late", "a");
    vp_vm_recording(true);
    vmprof_retire_code(early);
    assert_int_equal(vmprof_retire_code(early), VMPROF_INVALID);
    vp_vm_reclaim();
    assert_true(vp_registry_get(early, &info));
    vmprof_retire_code(late);
    vp_vm_reclaim();
    assert_false(vp_registry_get(early, &info));
    assert_true(vp_registry_get(late, &info));
    assert_string_equal(info.file, "a");
    vp_vm_recording(false);
    assert_false(vp_registry_get(late, &info));
}

static void never_reuses_a_number_but_frees_its_room(void **state) {
    (void)state;
    vmprof_code last = 0;
    for (int i = 0; i < 3 * VP_CODES_IN_PAGE; i++) {
        vmprof_code code = add("f", "b");
        assert_true(code > last);
        vmprof_retire_code(last = code);
    }
    assert_null(atomic_load(&vp_code_pages[last / VP_CODES_IN_PAGE - 1]));
}

static _Atomic vmprof_code newest;
static atomic_int finished;

static void *churn(void *unused) {
    for (unsigned i = 0; i < 100000; i++) {
        char text[16];
        snprintf(text, sizeof text, "%u", i % 100);
        vmprof_code code;
        if (vmprof_register_code(&(vmprof_code_info){"toy", text, text}, &code) != VMPROF_OK)
            abort();
        vmprof_retire_code(atomic_exchange(&newest, code));
    }
    atomic_fetch_add(&finished, 1);
    return unused;
}

static void use_in_forked_child(void) {
#ifndef _WIN32
    pid_t child = fork();
    if (!child)
        _exit(vmprof_retire_code(0) != VMPROF_INVALID);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
#endif
}

static void is_read_and_forked_while_it_changes(void **state) {
    (void)state;
    pthread_t threads[2];
    atomic_store(&newest, add("first", "first"));
    vp_vm_recording(true);
    for (size_t i = 0; i < VP_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (unsigned round = 0; atomic_load(&finished) < (int)VP_COUNT(threads); round++) {
        vmprof_code_info info;
        assert_true(vp_registry_get(atomic_load(&newest), &info));
        assert_string_equal(info.name, info.file);
        vp_vm_reclaim();
        if (round % 1000 == 0)
            use_in_forked_child();
    }
    for (size_t i = 0; i < VP_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    vp_vm_recording(false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_what_it_is_given),
        cmocka_unit_test(refuses_bad_input),
        cmocka_unit_test(keeps_retired_code_for_two_drains),
        cmocka_unit_test(never_reuses_a_number_but_frees_its_room),
        cmocka_unit_test(is_read_and_forked_while_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
