/* This process, for a collector on one of its threads. */
#pragma once

#include "collector/target.h"

/* For the recording under way. NULL when memory ran out. */
vp_target *vp_own_target_new(void);
/* Brings its facts up to date with the VMs that have registered. */
void vp_own_target_refresh(vp_target *target);
