#include "recorder/vm/system_agents.h"

#include "platform/system.h"

/* perf and OProfile are Linux's. */
const vp_agent *vp_platform_agent(vmprof_agent agent) {
    (void)agent;
    return NULL;
}

uint32_t vp_agent_owner(void) {
    return vp_process_id();
}
