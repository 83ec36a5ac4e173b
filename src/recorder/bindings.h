/* What libvmprof exports for our own bindings and the preloaded library. It is no public interface:
 * they are always installed together. */
#pragma once

#include "vmprof.h"

/* Calls vp_find_interpreters(). Returns whether the process now has a walker of that name. */
VMPROF_API bool vmprof_find_interpreters_(const char *name);
/* The same for Python, by a thread that holds the GIL. False if it has raised an exception. */
VMPROF_API bool vmprof_join_python_(void);
/* Says which context variable holds Python's labels. Its value has them right after its header. */
VMPROF_API void vmprof_set_python_labels_(const void *variable);
