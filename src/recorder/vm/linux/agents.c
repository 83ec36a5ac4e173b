#include "recorder/vm/linux/agents.h"

#include <unistd.h>

const vp_agent *vp_platform_agent(vmprof_agent agent) {
    static const vp_agent *const agents[] = {[VMPROF_PERF_MAP] = &vp_perf_map_agent,
                                             [VMPROF_JITDUMP] = &vp_jitdump_agent,
                                             [VMPROF_OPROFILE] = &vp_oprofile_agent};
    return agents[agent];
}

uint32_t vp_agent_owner(void) {
    return (uint32_t)getpid();
}
