/* The walkers of this process: our own for its interpreters, and those that VMs have registered. */
#pragma once

#include "walk/walker.h"

/* It grows under the session's lock, and is never emptied. */
extern vp_walkers vp_own_walkers;

/* Adds one for the life of the process. False if one has that name, or there is no room. */
bool vp_register_walker(vp_walker *walker);

/* These need the session's lock. */
/* A collector in another process finds each interpreter for itself, once it knows the module. */
void vp_announce_walkers(void);
void vp_vms_begin(void);
void vp_vms_end(void);
