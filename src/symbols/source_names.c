#include "symbols/source_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/numba.h"

typedef struct {
    const char *start;
    size_t length;
} part;

enum { MOST_PARTS = 32 };

static bool part_is(part text, const char *other) {
    return text.length == strlen(other) && !memcmp(text.start, other, text.length);
}

static void add_dotted(vp_buffer *name, const part *parts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (i)
            vp_buffer_add_byte(name, '.');
        vp_buffer_add(name, parts[i].start, parts[i].length);
    }
}

static const char *after_digits(const char *text) {
    return text + strspn(text, "0123456789");
}

/* Cython writes "__pyx_pw_3pkg_6module_5Class_7method": a kind, each scope after its length, and
 * the name, which in a `def` function follows a serial number. */
static bool add_cython(vp_buffer *name, const char *symbol, const char *module,
                       vp_wrapping *wrapping) {
    static const struct {
        const char *prefix;
        vp_wrapping wrapping;
    } KINDS[] = {{"__pyx_f_", 0}, {"__pyx_gb_", 0}, {"__pyx_pf_", 1}, {"__pyx_pw_", 2}};
    /* Each specialisation of a fused function has a prefix of its own, or one before its name. */
    if (vp_starts_with(symbol, "__pyx_fuse_") && strstr(symbol + 1, "__pyx_"))
        symbol = strstr(symbol + 1, "__pyx_");
    size_t kind = 0, count = 0, first = 0;
    while (kind < VP_COUNT(KINDS) && !vp_starts_with(symbol, KINDS[kind].prefix))
        kind++;
    if (kind == VP_COUNT(KINDS))
        return false;
    *wrapping = KINDS[kind].wrapping;
    const char *next = symbol + strlen(KINDS[kind].prefix), *end = next + strcspn(next, ".( ");
    part parts[MOST_PARTS];
    while (isdigit((uint8_t)*next) && count < MOST_PARTS - 1) {
        part scope = {after_digits(next), strtoul(next, NULL, 10)};
        if (scope.length >= (size_t)(end - scope.start) || scope.start[scope.length] != '_' ||
            scope.start + scope.length + 1 == end)
            break;
        const char *rest = scope.start + scope.length + 1;
        bool is_module =
            scope.length == strcspn(module, ".") && !memcmp(scope.start, module, scope.length);
        /* In "4calc_sum", 4 may be the serial number of calc_sum. */
        if (*wrapping && !isdigit((uint8_t)*rest) &&
            (*wrapping == 2 || (first && !is_module && islower((uint8_t)*scope.start) &&
                                !vp_starts_with(rest, "__"))))
            break;
        parts[count++] = scope;
        first = is_module && (!first || first == count - 1) ? count : first;
        next = rest;
    }
    next = after_digits(next);
    if (vp_starts_with(next, "__pyx_fuse_"))
        next += strlen("__pyx_fuse_") + strspn(next + strlen("__pyx_fuse_"), "0123456789_");
    if (next < end && !(count > first && vp_starts_with(symbol, "__pyx_gb_")))
        parts[count++] = (part){next, (size_t)(end - next)};
    add_dotted(name, parts + first, count - first);
    return count > first;
}

/* The class of a generator or a closure is called "function_Class_gen" or "inner_outer_obj". */
static size_t name_mypyc_helper(part *parts, size_t count, vp_wrapping *wrapping) {
    part *helper = &parts[count - 2], method = parts[count - 1];
    size_t length = helper->length > 4 ? helper->length - 4 : 0;
    bool is_generator = length && !memcmp(helper->start + length, "_gen", 4);
    if (!is_generator &&
        !(length && !memcmp(helper->start + length, "_obj", 4) && part_is(method, "__call__")))
        return count;
    *wrapping += is_generator && !part_is(method, "__mypyc_generator_helper__");
    helper->length = length;
    while (length > 1 && helper->start[length - 1] != '_')
        length--;
    if (length < 2 || !isupper((uint8_t)helper->start[length]))
        return count - 1;
    parts[count - 1] = (part){helper->start, length - 1};
    *helper = (part){helper->start + length, helper->length - length};
    return count;
}

/* mypyc writes "CPyDef_module___Class___method", and "CPyPy_" for what Python calls. */
static bool add_mypyc(vp_buffer *name, const char *symbol, vp_wrapping *wrapping) {
    if (!vp_starts_with(symbol, "CPyDef_") && !vp_starts_with(symbol, "CPyPy_"))
        return false;
    *wrapping = vp_starts_with(symbol, "CPyPy_") ? 2 : 0;
    const char *next = strchr(symbol, '_') + 1;
    part parts[MOST_PARTS];
    size_t count = 0;
    for (const char *dot;
         *next && count < MOST_PARTS - 1 && (dot = strstr(next + 1, "___")) && dot[3];
         next = dot + 3)
        parts[count++] = (part){next, (size_t)(dot - next)};
    parts[count++] = !strcmp(next, "__top_level__") ? (part){"<module>", strlen("<module>")}
                                                    : (part){next, strlen(next)};
    add_dotted(name, parts, count > 1 ? name_mypyc_helper(parts, count, wrapping) : count);
    return true;
}

/* PyO3 puts "__pyfunction_f" beside a function, and "__pymethod_f__" beside a method. */
static bool add_pyo3(vp_buffer *name, const char *symbol) {
    const char *function = strstr(symbol, "::__pyfunction_"),
               *method = strstr(symbol, "::__pymethod_");
    const char *wrapper = function ? function : method;
    if (!wrapper)
        return false;
    const char *own = strchr(wrapper + strlen("::__"), '_') + 1;
    size_t length = strcspn(own, ":");
    vp_buffer_add(name, symbol, (size_t)(wrapper - symbol) + strlen("::"));
    vp_buffer_add(name, own, length - (!function && length > 2 ? 2 : 0));
    return true;
}

/* A lambda is compiled into the template that binds it, and is one of its arguments. */
static bool add_bound_lambda(vp_buffer *name, const char *symbol) {
    const char *argument = strchr(symbol, '<'), *next = argument;
    for (int depth = 0; next && *next; next++) {
        if (depth == 1 && vp_starts_with(next, "::{lambda"))
            break;
        depth += (strchr("<({", *next) != NULL) - (strchr(">)}", *next) != NULL);
        argument = depth == 1 && *next == ',' ? next + 1 : argument;
        if (!depth)
            return false;
    }
    if (!next || !*next || vp_starts_with(argument + 1, "pybind11::") ||
        vp_starts_with(argument + 1, "nanobind::"))
        return false;
    int depth = 0;
    for (const char *letter = argument + 1; *letter; letter++) {
        depth += *letter == '(';
        if (!depth)
            vp_buffer_add_byte(name, (uint8_t)*letter);
        depth -= *letter == ')';
        if (!depth && *letter == '}' && letter > next)
            break;
    }
    return true;
}

static bool starts_with_any(const char *text, const char *const *starts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (vp_starts_with(text, starts[i]))
            return true;
    return false;
}

vp_wrapping vp_add_source_name(vp_buffer *name, const char *demangled, const char *module_path) {
    static const char *const BINDERS[] = {"pybind11::cpp_function::initialize<",
                                          "nanobind::detail::func_create<"};
    static const char *const GLUE[] = {"__Pyx_CyFunction_Vectorcall",
                                       "__Pyx_CyFunction_Call",
                                       "__Pyx_PyObject_Call",
                                       "__Pyx_PyObject_FastCall",
                                       "__pyx_FusedFunction_call",
                                       "__Pyx_Generator_Next",
                                       "__Pyx_Coroutine_Send",
                                       "CPyDunder_",
                                       "pybind11::cpp_function::",
                                       "pybind11::detail::argument_loader<",
                                       "nanobind::detail::nb_func_vectorcall",
                                       "nanobind::detail::nb_bound_method_vectorcall",
                                       "nanobind::detail::func_create<",
                                       "pyo3::impl_::trampoline::"};
    static const char *const NUMBAS_GLUE[] = {"Dispatcher_call", "compile_and_invoke",
                                              "call_cfunc"};
    vp_wrapping wrapping = 0;
    if (add_cython(name, demangled, vp_base_name(module_path), &wrapping) ||
        add_mypyc(name, demangled, &wrapping))
        return wrapping;
    if (starts_with_any(demangled, BINDERS, VP_COUNT(BINDERS)) && add_bound_lambda(name, demangled))
        return 0;
    if (starts_with_any(demangled, GLUE, VP_COUNT(GLUE)) ||
        (strstr(module_path, "/numba/_dispatcher.") &&
         starts_with_any(demangled, NUMBAS_GLUE, VP_COUNT(NUMBAS_GLUE))))
        return VP_WRAPS_ANYTHING;
    return add_pyo3(name, demangled);
}

vp_wrapping vp_add_generated_name(vp_buffer *name, const char *symbol) {
    vp_numba_name numba;
    if (!vp_numba_parse(symbol, &numba))
        return 0;
    vp_buffer_add_text(name, numba.is_parallel_loop ? VP_PARALLEL_LOOP : numba.name);
    return (vp_wrapping)numba.wrapping;
}

bool vp_is_same_source_name(const char *a, const char *b) {
    while (*a && *b && (*a == *b || (strchr("._", *a) && strchr("._", *b))))
        a++, b++;
    return !*a && !*b;
}

bool vp_is_body_of(const char *callee, const char *built_in) {
    const char *dot = strrchr(built_in, '.'), *own = dot ? dot + 1 : built_in;
    size_t length = strlen(own), ending = length + strlen("_impl");
    const char *colon = strrchr(callee, ':');
    if (dot && (colon || !strcmp(callee, own)))
        return !strcmp(colon ? colon + 1 : callee, own);
    return vp_ends_with(callee, "_impl") && strlen(callee) > ending &&
           callee[strlen(callee) - ending - 1] == '_' &&
           !memcmp(callee + strlen(callee) - ending, own, length);
}
