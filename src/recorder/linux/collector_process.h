/* Starts the `vmprof` command as the collector of a recording that the program has asked for. */
#pragma once

#include "recorder/settings.h"

/* The command's hidden first argument. Its settings are in the variable, as in a run's. */
#define VP_COLLECT_COMMAND "--collect"
#define VP_COLLECT_VARIABLE "VMPROF_COLLECT"
enum { VP_COLLECT_OUTPUT_FD = 3, VP_COLLECT_LISTENER_FD };

/* False if the command is not beside this library, or the program would see the process. */
bool vp_can_start_collector_process(void);
/* Fills in the collector's address. `output` stays the caller's. */
bool vp_start_collector_process(vp_settings *settings, int output);

/* Gives a new address a random name and token, and returns a socket that listens there; or -1. */
int vp_listen_as_collector(vp_collector_address *address);
