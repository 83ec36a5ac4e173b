/* What a function's name and file tell of its place in a library. */
#pragma once

#include "profile/records.h"

/* "save" for "Model.save" */
const char *vp_unqualified(const char *name);
bool vp_is_closure(const vp_function *function);
/* Whether its name says nothing of what it does, as with a closure or a stripped function. */
bool vp_is_anonymous(const vp_function *function);
/* Whether it is a VM's function that a library's user could call by its name or by an operator. */
bool vp_is_public(const vp_function *function);

/* A part is a package's module or subpackage, such as django.db. */
typedef enum { VP_SAME_FILE, VP_OTHER_FILE, VP_OTHER_PART, VP_DISTANCES } vp_distance;
vp_distance vp_distance_between(const vp_function *caller, const vp_function *callee);
/* Native code that starts threads or hands them work, whatever that work is. */
bool vp_runs_threads(const vp_function *function);
