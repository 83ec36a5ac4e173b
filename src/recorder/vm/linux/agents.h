#pragma once

#include "recorder/vm/system_agents.h"

extern const vp_agent vp_perf_map_agent, vp_jitdump_agent, vp_oprofile_agent;
