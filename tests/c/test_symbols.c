#include "testing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/elf/image.h"
#include "symbols/lines.h"
#include "symbols/refine.h"
#include "symbols/symbols.h"
#include "vmprof.h"
#include "walking.h"

typedef int entry(int (*)(void));

static vp_symbols *symbols;
static walk found;

static VP_NOINLINE int leaf(void) {
    vp_cursor cursor;
    vp_cursor_from_here(&cursor);
    walk_from(&cursor, &(vp_memory_reader){0}, &found);
    return 0;
}

static void *walk_through(const char *library, const char *function) {
    void *handle;
    entry *enter = fixture_function(library, function, &handle);
    vp_modules_refresh();
    enter(leaf);
    return handle;
}

static vp_place place_of(const void *address) {
    vp_place place;
    vp_modules_refresh();
    assert_true(vp_modules_find((uintptr_t)address, &place));
    return place;
}

static const char *name_at(vp_place place) {
    const char *name = vp_symbols_find(symbols, place).name;
    return name ? name : "?";
}

/* Whether any of the module's addresses from `place` on has a name that ends so. */
static bool has_name(vp_place place, uint32_t size, const char *ending) {
    for (uint32_t end = place.address + size; place.address < end; place.address += 4)
        if (vp_ends_with(name_at(place), ending))
            return true;
    return false;
}

static void the_plainest_alias_wins(void **state) {
    (void)state;
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    static const char *const names[] = {"malloc", "free", "read", "nanosleep", "getpid"};
    for (size_t i = 0; i < VP_COUNT(names); i++)
        assert_string_equal(name_at(place_of((char *)dlsym(libc, names[i]) + 4)), names[i]);
}

static void a_stripped_function_is_not_given_a_neighbours_name(void **state) {
    (void)state;
    void *library = walk_through("frames_stripped", "fixed_frames");
    assert_non_null(strstr(walk_names(&found), "leaf;many_arguments;?;?;?;fixed_frames;"));
    vp_place place = found.places[2];
    uint32_t start = vp_symbols_find(symbols, place).start;
    assert_in_range(place.address - start, 8, 200);
    assert_int_equal(vp_symbols_find(symbols, (vp_place){place.module, start}).start, start);
    assert_int_not_equal(vp_symbols_find(symbols, found.places[3]).start, start);
    dlclose(library);
}

static void stubs_are_named_after_their_targets(void **state) {
    (void)state;
    static const char *const libraries[] = {"frames_plain", "frames_hardened", "frames_stripped"};
    for (size_t i = 0; i < VP_COUNT(libraries); i++) {
        void *library = walk_through(libraries[i], "fixed_frames");
        vp_place place = found.places[1];
        assert_true(has_name((vp_place){place.module, 0}, place.address, "strtol@plt"));
        assert_true(has_name((vp_place){place.module, 0}, place.address, "escape@plt"));
        dlclose(library);
    }
}

static void the_vdso_has_names(void **state) {
    (void)state;
    if (!getauxval(AT_SYSINFO_EHDR))
        skip_because("this process has no vDSO");
    vp_place place = place_of((char *)getauxval(AT_SYSINFO_EHDR) + 0x400);
    assert_string_equal(vp_modules_get(place.module)->path, "[vdso]");
    assert_true(has_name(place, 8192, "clock_gettime"));
}

static void copy_fixture(const char *from, const char *to) {
    vp_image image;
    assert_true(vp_image_open(&image, from));
    void *bytes = malloc(image.size);
    assert_true(vp_image_read(&image, 0, bytes, image.size));
    unlink(to);
    int fd = creat(to, 0700);
    assert_int_equal(write(fd, bytes, image.size), image.size);
    close(fd);
    free(bytes);
    vp_image_close(&image);
}

static void a_replaced_file_gives_no_names(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {FIXTURE_DIR "/libtwin_a.so", FIXTURE_DIR "/libtwin_b.so"},
        {FIXTURE_DIR "/libtwin_c.so", FIXTURE_DIR "/libtwin_d.so"}};
    char folder[] = "/tmp/vmprof-symbols-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    for (size_t i = 0; i < VP_COUNT(pairs); i++) {
        snprintf(path, sizeof path, "./lib%zu.so", i);
        copy_fixture(pairs[i][0], path);
        void *library = walk_through(path, "enter");
        assert_true(vp_starts_with(vp_modules_get(found.places[1].module)->path, "/"));
        assert_string_equal(name_at(found.places[2]), "enter");
        copy_fixture(pairs[i][1], path);
        assert_string_equal(name_at(found.places[1]), "?");
        copy_fixture(pairs[i][0], path);
        assert_int_equal(truncate(path, 9000), 0);
        assert_string_equal(name_at((vp_place){found.places[1].module, 0x1000}), "?");
        unlink(path);
        dlclose(library);
    }
    assert_int_equal(chdir("/") || rmdir(folder), 0);
}

static void a_loaded_file_may_be_truncated(void **state) {
    (void)state;
    char path[] = "/tmp/vmprof-symbols-XXXXXX", byte;
    if (!vp_memory_copy(&byte, (uintptr_t)path, 1))
        skip_because("an emulator itself crashes on a truncated mapping");
    close(mkstemp(path));
    copy_fixture(FIXTURE_DIR "/libtwin_a.so", path);
    int status;
    pid_t child = fork(); /* which could never again unload it, or exit in order */
    if (!child) {
        signal(SIGBUS, SIG_DFL);
        walk_through(path, "enter");
        vp_place place = found.places[1];
        dlopen(FIXTURE_DIR "/libinlining.so", RTLD_NOW);
        bool truncated = truncate(path, 0) == 0;
        vp_modules_refresh();
        _exit(!truncated || vp_symbols_find(symbols, place).name ||
              vp_modules_find(found.pcs[1], &place));
    }
    waitpid(child, &status, 0);
    unlink(path);
    assert_int_equal(status, 0);
}

static void need_libdw(void) {
    if (!dlopen("libdw.so.1", RTLD_LAZY))
        skip_because("libdw is not installed");
}

/* The refined form of a sample at `place`, as "name file:first:line;" from root to leaf. */
static const char *refined(vp_place place, const char *build_id) {
    static char text[1000];
    vp_error error;
    vp_profile *profile = vp_profile_new();
    vp_module module = {vp_modules_get(place.module)->path, build_id};
    vp_function function = {VP_KIND_NATIVE, name_at(place), "",
                            .module = vp_profile_add_module(profile, module)};
    vp_frame frame = {vp_profile_add_function(profile, function), .address = place.address};
    vp_stack stack = {0, vp_profile_add_frame(profile, frame)};
    assert_true(vp_array_push(&profile->samples,
                              (vp_sample){.stack = vp_profile_add_stack(profile, stack)}));
    profile = vp_profile_refine(profile, &error);
    vp_id frames[VP_MAX_INLINED];
    uint32_t depth = vp_stack_frames(profile, profile->samples.items[0].stack, frames);
    for (size_t i = 0, at = 0; i < depth; i++) {
        frame = profile->frames.items[frames[i]];
        function = *vp_frame_function(profile, frames[i]);
        at += snprintf(text + at, sizeof text - at, "%s%s %s:%u:%u;",
                       frame.flags & VP_FRAME_INLINED ? "+" : "", function.name,
                       vp_base_name(function.file), function.line, frame.line);
    }
    vp_profile_free(profile);
    return text;
}

static void lines_and_inlined_frames(void **state) {
    void *library = walk_through(*state, "enter");
    vp_place place = found.places[1];
    assert_string_equal(name_at(place), "outer");
    assert_true(vp_symbols_find(symbols, place).has_lines);
    need_libdw();
    assert_string_equal(refined(place, vp_modules_get(place.module)->build_id),
                        "outer inlining.c:12:13;+middle inlining.c:8:9;+innermost inlining.c:4:5;");
    assert_string_equal(refined(place, "0123456789"), "outer :0:0;");
    dlclose(library);
}

static void a_negative_line_is_unknown(void **state) {
    (void)state;
    need_libdw();
    void *library = walk_through("negative_lines", "enter");
    vp_place place = found.places[1];
    assert_string_equal(refined(place, vp_modules_get(place.module)->build_id),
                        "enter negative_lines.c:0:0;+inlined negative_lines.c:0:0;");
    dlclose(library);
}

static void addresses_resolve(void **state) {
    (void)state;
    vmprof_native_info info;
    assert_int_equal(vmprof_resolve_address(&found, &info), VMPROF_INVALID);
    assert_int_equal(vmprof_resolve_address(NULL, NULL), VMPROF_INVALID);
    void *library = walk_through("inlining", "enter");
    assert_int_equal(vmprof_resolve_address((char *)found.pcs[1] - 1, &info), VMPROF_OK);
    assert_string_equal(info.name, "outer");
    assert_string_equal(info.module, FIXTURE_DIR "/libinlining.so");
    need_libdw();
    assert_string_equal(info.file, SOURCE_DIR "/tests/fixtures/native/inlining.c");
    assert_int_equal(info.line, 13);
    dlclose(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plainest_alias_wins),
        cmocka_unit_test(a_stripped_function_is_not_given_a_neighbours_name),
        cmocka_unit_test(stubs_are_named_after_their_targets),
        cmocka_unit_test(the_vdso_has_names),
        cmocka_unit_test(a_replaced_file_gives_no_names),
        cmocka_unit_test(a_loaded_file_may_be_truncated),
        {"own debug information", lines_and_inlined_frames, .initial_state = "inlining"},
        {"a separate debug file", lines_and_inlined_frames, .initial_state = "split"},
        cmocka_unit_test(a_negative_line_is_unknown),
        cmocka_unit_test(addresses_resolve),
    };
    symbols = vp_symbols_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    vp_symbols_free(symbols);
    return failed;
}
