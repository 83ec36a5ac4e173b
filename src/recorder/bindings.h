/* What libvmprof exports for our own bindings and the preloaded library. It is no public interface:
 * they are always installed together. */
#pragma once

#include "vmprof.h"

/* Calls vp_find_interpreters(). Returns whether the process now has a walker of that name. */
VMPROF_API bool vmprof_find_interpreters_(const char *name);
/* The same for Python, by a thread that holds the GIL. False if it has raised an exception. */
VMPROF_API bool vmprof_join_python_(void);
/* The context variable that holds Python's labels. If there is none yet, it is `offered`. */
VMPROF_API void *vmprof_python_labels_(void *offered);
/* A new reference to the module of python/vmprof/_requests.py; or NULL, with an exception. */
VMPROF_API void *vmprof_python_requests_(void);
/* Before a thread that holds the GIL ends a recording: notes what keeps Python's objects alive. */
VMPROF_API void vmprof_find_holders_(void);
