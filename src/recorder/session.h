/* Beginning and ending recordings, on the program's threads. */
#pragma once

#include "recorder/lock.h"

/* Held while a recording begins or ends, a VM registers, or the process forks. */
extern vp_lock vp_session_lock;
