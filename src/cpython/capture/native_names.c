/* Tells the functions of the interpreter that a user calls by name from its plumbing.
 *
 * The former are those that a method definition points to. The definitions are found by their
 * shape in the interpreter's data, which needs neither the GIL nor a symbol table. */
#include "system.h"

enum { METHOD_SLOTS = 1 << 13 };

static vp_segments interpreter;
static const PyMethodDef *methods[METHOD_SLOTS]; /* by a hash of their function */
static bool methods_found;

void vp_python_locate_interpreter(void) {
    vp_python_find_segments(&interpreter);
}

static bool is_calling_convention(int flags) {
    switch (flags & ~(METH_CLASS | METH_STATIC | METH_COEXIST)) {
    case METH_VARARGS:
    case METH_VARARGS | METH_KEYWORDS:
    case METH_NOARGS:
    case METH_O:
    case METH_FASTCALL:
    case METH_FASTCALL | METH_KEYWORDS:
    case METH_METHOD | METH_FASTCALL | METH_KEYWORDS:
        return true;
    default:
        return false;
    }
}

/* Special methods are left out: a user reaches them through operators. */
static bool is_plain_name(const char *name) {
    size_t length = 0;
    while (vp_ranges_hold(interpreter.readable, name + length) &&
           (Py_ISALNUM(name[length]) || name[length] == '_'))
        length++;
    return length && vp_ranges_hold(interpreter.readable, name + length) && !name[length] &&
           strncmp(name, "__", 2) != 0;
}

static const PyMethodDef **method_place(const void *function) {
    size_t slot = ((uintptr_t)function * 0x9e3779b97f4a7c15ULL >> 40) % METHOD_SLOTS;
    while (methods[slot] && (const void *)methods[slot]->ml_meth != function)
        slot = (slot + 1) % METHOD_SLOTS;
    return &methods[slot];
}

static void find_methods(void) {
    size_t count = 0;
    for (const vp_range *data = interpreter.writable; data < interpreter.writable + VP_SEGMENTS;
         data++)
        for (uintptr_t at = _Py_SIZE_ROUND_UP(data->low, sizeof(void *));
             at + sizeof(PyMethodDef) <= data->high && count < METHOD_SLOTS / 2;
             at += sizeof(void *)) {
            const PyMethodDef *method = (const PyMethodDef *)at;
            if (is_calling_convention(method->ml_flags) &&
                vp_ranges_hold(interpreter.executable, (const void *)method->ml_meth) &&
                (!method->ml_doc || vp_ranges_hold(interpreter.readable, method->ml_doc)) &&
                is_plain_name(method->ml_name)) {
                *method_place((const void *)method->ml_meth) = method;
                count++;
            }
        }
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* A method's definition points to a wrapper, which may jump to this and leave no frame. */
static bool is_method_body(const char *symbol) {
    size_t length = strlen(symbol), ending = strlen("_impl");
    return length > ending && !strcmp(symbol + length - ending, "_impl") && !strstr(symbol, "__") &&
           !starts_with(symbol, "_Py") && !starts_with(symbol, "vget") && !strstr(symbol, "_new_");
}

const char *vp_python_native_name(const void *function, const char *symbol) {
    if (!methods_found)
        find_methods();
    methods_found = true;
    if (symbol && (starts_with(symbol, "gc_collect_") || starts_with(symbol, "_PyGC_Collect")))
        return "[garbage collection]";
    const PyMethodDef *method = *method_place(function);
    if (method)
        return symbol ? symbol : method->ml_name;
    return symbol && is_method_body(symbol) ? symbol : NULL;
}
