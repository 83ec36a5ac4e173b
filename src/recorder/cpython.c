#include "recorder/cpython.h"

#include "platform/threads.h"
#include "recorder/heap.h"
#include "recorder/read_section.h"
#include "recorder/vms.h"

typedef vp_python_object object;

/* The little of CPython's interface that we call. It is the same in every version. */
#define FUNCTIONS(X)                                                                               \
    X(int, Py_IsInitialized, void)                                                                 \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                             \
    X(object *, Py_BuildValue, const char *, ...)                                                  \
    X(void, Py_DecRef, object *)                                                                   \
    X(void, PyErr_Clear, void)                                                                     \
    X(object *, PyEval_GetFrame, void)                                                             \
    X(char *, PyThreadState_Get, void)                                                             \
    X(void *, PyInterpreterState_Main, void)                                                       \
    X(object *, PyImport_GetModuleDict, void)                                                      \
    X(object *, PyImport_ImportModule, const char *)                                               \
    X(object *, PyDict_GetItemString, object *, const char *)                                      \
    X(int, PyDict_DelItemString, object *, const char *)                                           \
    X(object *, PyCFunction_NewEx, void *, object *, object *)                                     \
    X(object *, PyObject_CallMethod, object *, const char *, const char *, ...)

static struct {
    FUNCTIONS(VP_DECLARE_PYTHON_FUNCTION)
} api;

static bool find_functions(const vp_cpython *python) {
    bool found = true;
    FUNCTIONS(VP_FIND_PYTHON_FUNCTION)
    return found;
}

static vp_cpython *own;
static atomic_bool has_api;

/* ---- The deaths of code objects ---- */

typedef void (*destructor)(object *);

static const vp_walker_methods *plain_methods;
static destructor free_code;
static bool follows_deaths;

static void on_code_death(object *code) {
    vmprof_forget_code(code);
    free_code(code);
}

/* The type's slot serves every version and interpreter, and costs nothing until a code dies. NULL
 * once the interpreter has been unloaded. */
static destructor *deallocator_slot(void) {
    return vp_cpython_is_loaded(own)
               ? (destructor *)(own->variables.code_type + (uintptr_t)own->layout.type.deallocator)
               : NULL;
}

static void begin(vp_walker *self) {
    plain_methods->begin(self);
    destructor *slot = deallocator_slot();
    if (slot && !follows_deaths) {
        free_code = *slot;
        atomic_thread_fence(memory_order_release); /* another thread may call it at once */
        *slot = on_code_death;
        follows_deaths = true;
    }
}

static void end(vp_walker *self) {
    plain_methods->end(self);
    /* If someone has taken the slot since, they are still calling us. */
    destructor *slot = deallocator_slot();
    if (slot && *slot == on_code_death) {
        *slot = free_code;
        follows_deaths = false;
    }
}

/* ---- The interpreter's end ---- */

/* The interpreter is about to free the frames of daemon threads, which may still be running C code.
 * Unless the program itself is calling the exit functions, and will go on. */
static object *on_exit_of_interpreter(object *self, object *unused) {
    (void)self, (void)unused;
    if (!api.PyEval_GetFrame()) {
        vp_heap_freeze_with_holders();
        atomic_store(&own->ending_thread, vp_thread_handle());
        vp_read_sections_wait();
    }
    return api.Py_BuildValue("");
}

static bool is_in_main_interpreter(void) {
    void *interpreter;
    memcpy((void *)&interpreter, api.PyThreadState_Get() + own->layout.thread.interpreter,
           sizeof interpreter);
    return interpreter == api.PyInterpreterState_Main();
}

/* A program may start the interpreter again after it has ended, and is then watched again. */
static bool watch_for_exit(void) {
    static vp_python_method callback = {"_vmprof_at_exit", on_exit_of_interpreter, VP_NO_ARGUMENT};
    static bool is_watching;
    if (!is_in_main_interpreter() || (is_watching && !atomic_exchange(&own->ending_thread, 0)))
        return true;
    is_watching = true;
    vp_on_cpython_start(own);
    object *modules = api.PyImport_GetModuleDict();
    /* The program finds no trace of the import, except before 3.10: there the module itself holds
     * the exit functions, and a second copy of it would drop them. */
    bool stays = own->build.minor < 10 || api.PyDict_GetItemString(modules, "atexit");
    object *atexit = api.PyImport_ImportModule("atexit");
    object *result = atexit ? api.PyObject_CallMethod(atexit, "register", "N",
                                                      api.PyCFunction_NewEx(&callback, NULL, NULL))
                            : NULL;
    api.Py_DecRef(atexit);
    api.Py_DecRef(result);
    return result && (stays || !api.PyDict_DelItemString(modules, "atexit"));
}

bool vp_watch_cpython(void) {
    return !atomic_load(&has_api) || watch_for_exit();
}

static int watch_quietly(void *unused) {
    (void)unused;
    vp_heap_meet_cpython(own, true);
    if (!watch_for_exit())
        api.PyErr_Clear();
    return 0;
}

/* An entry of PyImport_Inittab. */
typedef struct {
    const char *name;
    object *(*initialise)(void);
} builtin_module;

static object *(*initialise_posix)(void);

static object *on_import_of_posix(void) {
    watch_quietly(NULL);
    return initialise_posix();
}

/* It is among the first that an interpreter imports. That gives us a moment with the GIL, with no
 * trace in sys.path, sys.modules or any hook. NULL on Windows. */
static builtin_module *find_posix(const vp_cpython *python) {
    static const char *const NAME[] = {"PyImport_Inittab"};
    uintptr_t table;
    vp_loaded_image_variables(&python->image, &VP_TRUSTING_READER, NAME, &table, 1);
    builtin_module *module = table ? *(builtin_module **)table : NULL;
    while (module && module->name && strcmp(module->name, "posix") != 0)
        module++;
    return module && module->name ? module : NULL;
}

/* The caller may not hold the GIL, so this asks to be called back with it. */
static void watch_later(void) {
    builtin_module *posix = find_posix(own);
    if (posix) {
        initialise_posix = posix->initialise;
        posix->initialise = on_import_of_posix;
    }
    if (api.Py_IsInitialized())
        api.Py_AddPendingCall(watch_quietly, NULL);
}

/* What we know of the first copy would give wrong names in a second. One that is at the same
 * address has not had its table of modules changed. */
static void notice_second_copy(const vp_cpython *other) {
    if (!atomic_load(&has_api) || own->is_resident)
        return;
    const builtin_module *posix = find_posix(other);
    if (other->base.own_address == own->base.own_address
            ? posix && vp_loaded_image_segment(&other->image, (uintptr_t)posix->initialise)
            : !vp_cpython_is_loaded(own)) {
        atomic_store(&own->base.problem, "Python's frames are missing from where the program "
                                         "unloaded Python and loaded it again.");
        atomic_store(&own->is_checked, false);
    }
}

bool vp_adopt_cpython(vp_cpython *python, const vp_own_image *module) {
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    static vp_walker_methods methods;
    if (atomic_flag_test_and_set(&is_taken)) {
        notice_second_copy(python);
        return false;
    }
    own = python;
    python->is_resident = module->is_resident;
    vp_find_own_state(python, module);
    plain_methods = python->base.methods;
    methods = *plain_methods;
    methods.begin = begin;
    methods.end = end;
    python->base.methods = &methods;
    if (!vp_register_walker(&python->base))
        return false;
    if (find_functions(python)) {
        vp_heap_meet_cpython(python, false);
        watch_later();
        atomic_store(&has_api, true);
    }
    return true;
}
