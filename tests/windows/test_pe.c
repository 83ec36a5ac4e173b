/* Single-steps real code, and at every instruction compares the walk with the calls seen so far. */
#include <intrin.h>
#include <stdlib.h>
#include <string.h>

#include "../c/testing.h"
#include "platform/windows/win32.h"
#include "symbols/names.h"
#include "symbols/symbols.h"
#include "walk/native/unwind.h"

enum { TRAP_FLAG = 0x100, DEEPEST = 512 };

static struct {
    volatile bool on;
    uintptr_t last_pc, last_sp;
    struct {
        uintptr_t pc, place;
    } calls[DEEPEST];
    size_t depth, steps, wrong;
    uintptr_t first_wrong;
} stepping;

static void follow_calls(uintptr_t pc, uintptr_t sp) {
    while (stepping.depth && stepping.calls[stepping.depth - 1].place < sp)
        stepping.depth--;
    uintptr_t top = *(const uintptr_t *)sp;
    if (sp == stepping.last_sp - 8 && top - stepping.last_pc - 2 <= 6 && pc != top) {
        stepping.calls[stepping.depth].pc = top;
        stepping.calls[stepping.depth++].place = sp;
    }
    stepping.last_pc = pc;
    stepping.last_sp = sp;
}

static bool walk_is_right(const CONTEXT *context) {
    vp_cursor cursor;
    vp_place place;
    vp_memory_reader memory = {context->Rsp,
                               (uintptr_t)((const NT_TIB *)NtCurrentTeb())->StackBase};
    vp_cursor_from_signal(&cursor, context);
    for (size_t i = stepping.depth; i--;)
        if (vp_unwind_step(&cursor, &memory, &place) != VP_STEP_CALLER ||
            cursor.pc != stepping.calls[i].pc || cursor.sp != stepping.calls[i].place + 8)
            return false;
    vp_step step;
    while ((step = vp_unwind_step(&cursor, &memory, &place)) == VP_STEP_CALLER) {
    }
    return step == VP_STEP_ROOT;
}

static LONG CALLBACK on_exception(EXCEPTION_POINTERS *exception) {
    CONTEXT *context = exception->ContextRecord;
    if (exception->ExceptionRecord->ExceptionCode == EXCEPTION_SINGLE_STEP) {
        follow_calls(context->Rip, context->Rsp);
        stepping.steps++;
        if (!walk_is_right(context) && !stepping.wrong++)
            stepping.first_wrong = context->Rip;
    }
    context->EFlags = stepping.on ? context->EFlags | TRAP_FLAG : context->EFlags & ~TRAP_FLAG;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void step_through(void (*work)(void), size_t least_steps) {
    vp_modules_refresh();
    work(); /* so that nothing is loaded or grown on the way */
    memset(&stepping, 0, sizeof stepping);
    void *handler = AddVectoredExceptionHandler(TRUE, on_exception);
    stepping.on = true;
    __writeeflags(__readeflags() | TRAP_FLAG);
    work();
    stepping.on = false;
    RemoveVectoredExceptionHandler(handler);
    vp_place place;
    if (stepping.wrong && vp_modules_find(stepping.first_wrong, &place))
        fail_msg("%zu wrong of %zu, first at %s+0x%x", stepping.wrong, stepping.steps,
                 vp_modules_get(place.module)->path, place.address);
    assert_int_equal(stepping.wrong, 0);
    assert_in_range(stepping.steps, least_steps, SIZE_MAX);
    print_message("%zu instructions:", stepping.steps);
}

static vp_any_function function_of(const char *library, const char *name) {
    HMODULE module = LoadLibraryA(library);
    assert_non_null(module);
    return (vp_any_function)GetProcAddress(module, name);
}

static vp_any_function entry;

static int leaf(void) {
    return 1;
}

static void call_all_frames(void) {
    ((int (*)(int (*)(void)))entry)(leaf);
}

static void walks_gccs_code_at_every_instruction(void **state) {
    (void)state;
    static const char *const builds[] = {FIXTURE_DIR "/libframes_plain.so",
                                         FIXTURE_DIR "/libframes_pointer.so",
                                         FIXTURE_DIR "/libframes_debug.so"};
    for (size_t i = 0; i < VP_COUNT(builds); i++) {
        entry = function_of(builds[i], "all_frames");
        step_through(call_all_frames, 300);
    }
}

static void run_python(void) {
    ((int (*)(const char *))entry)(
        "sorted({str(n): n ** 9 for n in range(9)}, key=lambda s: s * 2)");
}

/* Its functions are split into chained parts, and save their registers late. */
static void walks_msvcs_code_at_every_instruction(void **state) {
    (void)state;
    SetDllDirectoryA(PYTHON_HOME);
    _putenv_s("PYTHONHOME", PYTHON_HOME);
    function_of(PYTHON_HOME "/python314.dll", "Py_Initialize")();
    entry = function_of(PYTHON_HOME "/python314.dll", "PyRun_SimpleString");
    step_through(run_python, 50000);
}

static const char *name_at(vp_symbols *symbols, uintptr_t address) {
    vp_place place;
    assert_true(vp_modules_find(address, &place));
    const char *name = vp_symbols_find(symbols, place).name;
    return name ? name : "";
}

static void names_exports_and_local_functions(void **state) {
    (void)state;
    vp_symbols *symbols = vp_symbols_new();
    vp_modules_refresh();
    uintptr_t exported = (uintptr_t)function_of(PYTHON_HOME "/zlib.dll", "deflate");
    assert_string_equal(name_at(symbols, exported + 40), "deflate");
    assert_string_equal(name_at(symbols, (uintptr_t)on_exception + 9), "on_exception");
    vp_symbols_free(symbols);
}

static void forgets_a_library_that_is_unloaded(void **state) {
    (void)state;
    vp_place place;
    vp_modules_refresh();
    HMODULE library = LoadLibraryA(PYTHON_HOME "/Library/bin/libbz2.dll");
    assert_true(vp_modules_find((uintptr_t)library + 4096, &place));
    FreeLibrary(library);
    assert_non_null(strstr(vp_modules_get(place.module)->path, "libbz2.dll"));
    assert_false(vp_modules_find((uintptr_t)library + 4096, &place));
}

static void undecorates_msvcs_names(void **state) {
    (void)state;
    vp_buffer name = {0};
    vp_demangler *demangler = vp_demangler_new();
    assert_true(vp_demangle(demangler, "?area@Circle@shapes@@QEBANXZ", &name));
    assert_string_equal(vp_buffer_text(&name), "shapes::Circle::area");
    vp_demangler_free(demangler);
    vp_buffer_free(&name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_gccs_code_at_every_instruction),
        cmocka_unit_test(walks_msvcs_code_at_every_instruction),
        cmocka_unit_test(names_exports_and_local_functions),
        cmocka_unit_test(forgets_a_library_that_is_unloaded),
        cmocka_unit_test(undecorates_msvcs_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
