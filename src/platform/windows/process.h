#pragma once

#include "platform/windows/win32.h"

/* Of the semaphore that the launcher of a run makes, and that its first process takes. */
#define VP_FIRST_PROCESS_NAME L"Local\\vmprof-first-process-%lu"

uint64_t vp_cpu_ns_of_process(HANDLE process);
