/* From 3.14, CPython runs a script for a debugger, at a safe point of its main thread (PEP 768). */
#pragma once

#include "platform/linux/remote.h"

/* Asks the process to load libvmprof and open a listener. False if it is no such Python of this
 * user's, cannot see the library, or does not let a debugger in. */
bool vp_ask_python_to_listen(vp_remote *remote);
