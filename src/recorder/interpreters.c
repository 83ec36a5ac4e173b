#include "recorder/interpreters.h"

#include <errno.h>

#include "platform/system.h"
#include "recorder/bindings.h"
#include "recorder/cpython.h"
#include "recorder/vms.h"
#include "walk/detect.h"

static vp_image_cursor cursor;
static _Atomic(const char *) first_problem;

static void keep_problem(const vp_error *problem) {
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    static vp_error kept;
    if (!atomic_flag_test_and_set(&is_taken)) {
        kept = *problem;
        atomic_store(&first_problem, kept.message);
    }
}

const char *vp_interpreter_problem(void) {
    const char *problem = atomic_load(&first_problem);
    vp_walker *walker;
    for (unsigned i = 0; !problem && (walker = vp_walker_at(&vp_own_walkers, i)); i++)
        problem = atomic_load(&walker->problem);
    return problem;
}

/* A walk is large, but only the few pages of it that are touched cost anything. */
static vp_walker *make_walker(const vp_loaded_image *image, vp_error *problem) {
    vp_walk *walk = vp_pages_map(sizeof *walk);
    if (!walk) {
        vp_fail(problem,
                "An interpreter's frames are missing, since there was no memory for them.");
        return NULL;
    }
    vmprof_walk given = {.on_thread = true};
    vp_walk_begin(walk, &(vp_walk_setup){0}, &given, 0);
    vp_walker *walker = vp_walker_for(image, walk, problem);
    vp_pages_unmap(walk, sizeof *walk);
    return walker;
}

/* False if it has to be looked at again. */
static bool adopt(const vp_own_image *module) {
    vp_error problem;
    vp_walker *walker = make_walker(&module->image, &problem);
    if (!walker) {
        if (problem.message[0])
            keep_problem(&problem);
        return problem.system_code != EAGAIN;
    }
    /* A process has one walker of a kind, for the first module that holds such an interpreter. */
    if (!(strcmp(walker->name, "python") == 0 ? vp_adopt_cpython((vp_cpython *)walker, module)
                                              : vp_register_walker(walker)))
        walker->methods->free(walker);
    return true;
}

void vp_find_interpreters(void) {
    int saved_errno = errno;
    vp_own_image module;
    bool is_finished = true;
    while (vp_next_own_image(&cursor, vp_holds_interpreter, &module))
        is_finished &= adopt(&module);
    if (!is_finished)
        atomic_store(&cursor.progress, 0);
    errno = saved_errno;
}

bool vmprof_find_interpreters_(const char *name) {
    vp_find_interpreters();
    return name && vp_walker_named(&vp_own_walkers, name);
}

bool vmprof_join_python_(void) {
    vp_find_interpreters();
    return vp_watch_cpython();
}
