/* Joins the interpreter, and hears of the two things that the walker cannot see for itself: a code
 * object's death, and the interpreter's end. */
#include "asyncio.h"
#include "qualified_names.h"

#include <stdatomic.h>

static destructor free_code;
static bool follows_deaths;

static void on_code_death(PyObject *code) {
    vmprof_forget_code(code);
    free_code(code);
}

/* The type's slot serves every version and interpreter, and costs nothing until a code dies. */
static void begin(void) {
    vp_python_forget_threads();
    vp_asyncio_forget();
    if (!follows_deaths) {
        free_code = PyCode_Type.tp_dealloc;
        PyCode_Type.tp_dealloc = on_code_death;
    }
    follows_deaths = true;
}

static void end(void) {
    vp_python_forget_tasks();
    /* Someone who has taken the slot since is still calling us. */
    follows_deaths = PyCode_Type.tp_dealloc != on_code_death;
    if (!follows_deaths)
        PyCode_Type.tp_dealloc = free_code;
}

static char description[32];

static vmprof_vm python_vm = {.size = sizeof python_vm,
                              .name = "python",
                              .description = description,
                              .walk = vp_python_walk,
                              .line = vp_python_line,
                              .full_name = VP_HAS_QUALIFIED_NAMES ? NULL : vp_python_qualified_name,
                              .native_name = vp_python_native_name,
                              .begin = begin,
                              .end = end,
                              .survey = vp_python_survey};

static void register_vm(void) {
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&registered))
        return;
    const char *version = Py_GetVersion();
    snprintf(description, sizeof description, "cpython %.*s" VP_ABI_FLAGS,
             (int)strcspn(version, " "), version);
    /* As a constant, this would be the address of a stub in our own DLL. */
    python_vm.own_address = (const void *)PyEval_EvalCode;
    vp_python_locate_interpreter();
    /* If another copy of this module was first, it does the work. */
    vmprof_register_vm(&python_vm);
}

/* The interpreter is about to free the frames of daemon threads, which may still be running C code.
 * Unless the program itself is calling the exit functions, and will go on. */
static PyObject *on_exit_of_interpreter(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    if (!PyEval_GetFrame()) {
        vmprof_stop_sampling();
        atomic_store(&vp_python_ending_thread, PyThread_get_thread_ident());
        vmprof_start_sampling();
    }
    Py_RETURN_NONE;
}

static bool watch_for_exit(void) {
    static PyMethodDef callback = {"_vmprof_at_exit", on_exit_of_interpreter, METH_NOARGS, NULL};
    static bool watching;
    if (PyInterpreterState_Get() != PyInterpreterState_Main() ||
        (watching && !atomic_exchange(&vp_python_ending_thread, 0)))
        return true;
    watching = true;
    PyObject *modules = PyImport_GetModuleDict();
    bool was_imported = PyDict_GetItemString(modules, "atexit");
    PyObject *atexit = PyImport_ImportModule("atexit");
    PyObject *result =
        atexit ? PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&callback, NULL))
               : NULL;
    Py_XDECREF(atexit);
    Py_XDECREF(result);
    return result && (was_imported || !PyDict_DelItemString(modules, "atexit"));
}

bool vp_python_join(void) {
    register_vm();
    return watch_for_exit();
}

static PyObject *(*initialise_posix)(void);

static PyObject *on_import_of_posix(void) {
    if (!watch_for_exit())
        PyErr_Clear();
    return initialise_posix();
}

/* The preloaded library calls this before the interpreter exists. The first module that it imports
 * gives us a moment with the GIL, with no trace in sys.path, sys.modules or any hook. */
Py_EXPORTED_SYMBOL void vmprof_adapter_start(void) {
    register_vm();
    for (struct _inittab *module = PyImport_Inittab; module->name; module++)
        if (!strcmp(module->name, "posix") && !initialise_posix) {
            initialise_posix = module->initfunc;
            module->initfunc = on_import_of_posix;
        }
}
