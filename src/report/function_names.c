#include "report/function_names.h"

#include <string.h>

#include "profile/origin.h"

const char *vp_unqualified(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool vp_is_closure(const vp_function *function) {
    const char *name = vp_unqualified(function->name);
    size_t length = strlen("<locals>.");
    return (size_t)(name - function->name) >= length && vp_starts_with(name - length, "<locals>.");
}

bool vp_is_anonymous(const vp_function *function) {
    if (!vp_is_vm_function(function))
        return strstr(function->name, "+0x") || *function->name == '[';
    return vp_is_closure(function) || *vp_unqualified(function->name) == '<';
}

bool vp_runs_threads(const vp_function *function) {
    static const char *const starts[] = {"rayon_core::",
                                         "rayon::iter::",
                                         "tokio::runtime::",
                                         "crossbeam",
                                         "std::sys::",
                                         "std::thread::",
                                         "std::panic",
                                         "core::ops::function::",
                                         "execute_native_thread_routine",
                                         "tbb::",
                                         "GOMP_",
                                         "gomp_",
                                         "__kmp",
                                         "blas_thread_server",
                                         "exec_blas",
                                         "Eigen::ThreadPool",
                                         "start_thread",
                                         "clone3",
                                         "__clone"};
    const char *name = function->name + strspn(function->name, "<&");
    for (size_t i = 0; i < VP_COUNT(starts); i++)
        if (vp_starts_with(name, starts[i]))
            return !vp_is_vm_function(function);
    return false;
}

/* How much of a path names a library and the part of it: "django/db" of "django/db/utils.py". */
static size_t length_of_part(const char *path) {
    size_t first = strcspn(path, "/\\");
    return path[first] ? first + 1 + strcspn(path + first + 1, "/\\") : first;
}

vp_distance vp_distance_between(const vp_function *caller, const vp_function *callee) {
    const char *from = vp_short_path(caller->file), *to = vp_short_path(callee->file);
    if (length_of_part(from) != length_of_part(to) || strncmp(from, to, length_of_part(to)) != 0)
        return VP_OTHER_PART;
    return caller->file == callee->file ? VP_SAME_FILE : VP_OTHER_FILE;
}

bool vp_is_public(const vp_function *function) {
    const char *name = vp_unqualified(function->name);
    bool is_special = vp_ends_with(name, "__") && strcmp(name, "__call__") != 0;
    return vp_is_vm_function(function) && (name == function->name || *function->name != '_') &&
           (*name != '_' || is_special);
}
