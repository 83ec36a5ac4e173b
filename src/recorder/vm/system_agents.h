/* The system profilers of this platform. */
#pragma once

#include "recorder/vm/agents.h"

/* NULL if the platform has no such profiler. */
const vp_agent *vp_platform_agent(vmprof_agent agent);
/* Changes in a forked child, which must not write to its parent's files. */
uint32_t vp_agent_owner(void);
