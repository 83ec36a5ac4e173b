/* Times web requests in a CPython of any version, in which nothing of ours need be installed. This
 * runs python/vmprof/_requests.py, which knows the frameworks, and gives it the functions below. */
#include "platform/system.h"
#include "recorder/bindings.h"
#include "recorder/cpython.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"

typedef vp_python_object object;

#define FUNCTIONS(X)                                                                               \
    X(object *, Py_BuildValue, const char *, ...)                                                  \
    X(object *, Py_CompileString, const char *, const char *, int)                                 \
    X(void, Py_IncRef, object *)                                                                   \
    X(void, Py_DecRef, object *)                                                                   \
    X(void, PyErr_Clear, void)                                                                     \
    X(object *, PyEval_GetBuiltins, void)                                                          \
    X(object *, PyEval_EvalCode, object *, object *, object *)                                     \
    X(object *, PyModule_New, const char *)                                                        \
    X(object *, PyModule_GetDict, object *)                                                        \
    X(int, PyModule_AddFunctions, object *, vp_python_method *)                                    \
    X(int, PyDict_SetItemString, object *, const char *, object *)                                 \
    X(object *, PyType_FromSpec, void *)                                                           \
    X(object *, PyType_GenericAlloc, object *, intptr_t)                                           \
    X(object *, PyContextVar_New, const char *, object *)                                          \
    X(int, PyContextVar_Get, object *, object *, object **)                                        \
    X(const char *, PyUnicode_AsUTF8, object *)                                                    \
    X(object *, PyObject_CallMethod, object *, const char *, const char *, ...)

static struct {
    FUNCTIONS(VP_DECLARE_PYTHON_FUNCTION)
} api;

/* What follows the header of a request's object, which is the value of the labels' variable while
 * it is served. Its tasks and threads all share it, so they see the route as soon as it is known.
 */
typedef struct {
    vp_py_label_scope scope;
    uint64_t start_ns;
    vmprof_labels outer_labels;
    bool has_route;
    char route[384]; /* until then, the prefixes of the mounts that it has passed */
} request;

static const vp_cpython *interpreter;
static object *module, *request_type, *variable;

static request *request_in(object *value) {
    return (request *)((char *)value + interpreter->layout.object.size);
}

static object *none(void) {
    api.Py_IncRef((object *)interpreter->variables.none);
    return (object *)interpreter->variables.none;
}

/* The context keeps the result alive. */
static object *current_value(void) {
    object *value = NULL;
    api.PyContextVar_Get(variable, NULL, &value);
    api.Py_DecRef(value);
    return value;
}

/* NULL if none is being served. */
static request *request_under(object *value) {
    while (request_in(value)->scope.outer)
        value = request_in(value)->scope.outer;
    return request_in(value)->scope.labels.request ? request_in(value) : NULL;
}

/* Numbers begin anywhere, so that those of a later process with the same pid are different. */
static uint32_t next_number(uint64_t now_ns) {
    static atomic_uint latest;
    unsigned unset = 0, number = 0;
    if (!atomic_load_explicit(&latest, memory_order_relaxed))
        atomic_compare_exchange_strong(&latest, &unset, (unsigned)vp_hash(now_ns));
    while (!number)
        number = atomic_fetch_add(&latest, 1) + 1;
    return number;
}

static object *begin_request(object *self, object *unused) {
    (void)self, (void)unused;
    object *outer = current_value();
    if (request_under(outer))
        return none();
    object *value = api.PyType_GenericAlloc(request_type, 0);
    if (!value)
        return NULL;
    request *begun = request_in(value);
    begun->start_ns = vp_monotonic_ns();
    begun->outer_labels = request_in(outer)->scope.labels.set;
    begun->scope.labels = (vp_py_labels){begun->outer_labels, next_number(begun->start_ns)};
    return value;
}

static void extend_route(request *served, const char *part) {
    size_t length = strlen(served->route);
    memcpy(served->route + length, part, strnlen(part, sizeof served->route - 1 - length));
}

static void settle_route(request *served) {
    served->has_route = true;
    vmprof_labels_with(served->outer_labels, VP_LABEL_ROUTE, served->route,
                       &served->scope.labels.set);
}

/* The first route counts, since a view may call other views. Whatever is no text is no route. */
static object *add_to_route(object *text, bool is_last) {
    request *served = request_under(current_value());
    const char *part = served && !served->has_route ? api.PyUnicode_AsUTF8(text) : NULL;
    if (part)
        extend_route(served, part);
    else
        api.PyErr_Clear();
    if (part && is_last)
        settle_route(served);
    return none();
}

static object *enter_mount(object *self, object *prefix) {
    (void)self;
    return add_to_route(prefix, false);
}

static object *set_route(object *self, object *pattern) {
    (void)self;
    return add_to_route(pattern, true);
}

static void send_request(const request *served) {
    static atomic_bool has_dropped;
    vp_request_message message = {.start_ns = served->start_ns,
                                  .end_ns = vp_monotonic_ns(),
                                  .labels = served->scope.labels.set,
                                  .number = served->scope.labels.request};
    vp_read_section section;
    if (atomic_load(&vp_pauses) || !vp_read_section_enter(&section))
        return;
    vp_announce_labels(message.labels);
    bool is_sent = vp_send(&vp_recorder->sender.ring, VP_MESSAGE_REQUEST, &message, sizeof message);
    vp_read_section_leave(&section);
    /* The caveat needs room in the ring too. */
    if (!is_sent)
        atomic_store(&has_dropped, true);
    else if (atomic_load(&has_dropped) && atomic_exchange(&has_dropped, false))
        vmprof_add_caveat("Some requests came faster than they could be recorded, so the routes' "
                          "counts are too low.");
}

/* A connection or a task that began during the request can keep its context for long after. */
static object *end_request(object *self, object *value) {
    (void)self;
    request *served = request_in(value);
    if (!served->scope.labels.request)
        return none();
    if (!served->has_route) {
        extend_route(served, *served->route ? "/{path}" : "[unmatched]");
        settle_route(served);
    }
    send_request(served);
    served->scope.labels = (vp_py_labels){served->outer_labels};
    return none();
}

static bool make_variable(void) {
    static void *no_slots[2];
    struct {
        const char *name;
        int size, item_size;
        unsigned flags;
        void *slots;
    } spec = {"vmprof.request", interpreter->layout.object.size + (int)sizeof(request),
              .slots = (void *)no_slots};
    request_type = api.PyType_FromSpec(&spec);
    object *outermost = request_type ? api.PyType_GenericAlloc(request_type, 0) : NULL;
    object *made = outermost ? api.PyContextVar_New("vmprof.labels", outermost) : NULL;
    api.Py_DecRef(outermost);
    variable = made ? vmprof_python_labels_(made) : NULL;
    if (variable != made)
        api.Py_DecRef(made);
    return variable;
}

static object *load_module(void) {
    enum { FILE_INPUT = 257 };
    static const char source[] = {
#include "requests_source.inc"
        0};
    static vp_python_method functions[] = {{"begin_request", begin_request, VP_NO_ARGUMENT},
                                           {"enter_mount", enter_mount, VP_ONE_ARGUMENT},
                                           {"set_route", set_route, VP_ONE_ARGUMENT},
                                           {"end_request", end_request, VP_ONE_ARGUMENT},
                                           {0}};
    object *made = make_variable() ? api.PyModule_New("vmprof._requests") : NULL;
    object *globals = made ? api.PyModule_GetDict(made) : NULL;
    bool is_filled = globals && !api.PyModule_AddFunctions(made, functions) &&
                     !api.PyDict_SetItemString(globals, "LABELS", variable) &&
                     !api.PyDict_SetItemString(globals, "__builtins__", api.PyEval_GetBuiltins());
    object *code =
        is_filled ? api.Py_CompileString(source, "<frozen vmprof._requests>", FILE_INPUT) : NULL;
    object *result = code ? api.PyEval_EvalCode(code, globals, globals) : NULL;
    api.Py_DecRef(code);
    api.Py_DecRef(result ? result : made);
    return result ? made : NULL;
}

static bool find_functions(const vp_cpython *python) {
    bool found = true;
    FUNCTIONS(VP_FIND_PYTHON_FUNCTION)
    return found;
}

void *vmprof_python_requests_(void) {
    if (!interpreter)
        return NULL;
    if (!module)
        module = load_module();
    api.Py_IncRef(module);
    return module;
}

void vp_on_cpython_start(const vp_cpython *python) {
    /* The objects of an interpreter's earlier life have gone with it. */
    if (module)
        atomic_store(&vmprof_label_table_.python_variable, 0);
    module = NULL;
    interpreter = find_functions(python) ? python : NULL;
    vp_settings settings;
    if (!vp_settings_from_environment(&settings) || !(settings.flags & VP_REQUESTS))
        return;
    object *loaded = vmprof_python_requests_();
    object *result = loaded ? api.PyObject_CallMethod(loaded, "time_all_requests", NULL) : NULL;
    if (!result)
        vmprof_add_caveat("Requests are missing, since they could not be timed in this Python.");
    if (!interpreter)
        return;
    api.PyErr_Clear();
    api.Py_DecRef(result);
    api.Py_DecRef(loaded);
}
