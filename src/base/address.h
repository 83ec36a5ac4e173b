/* The address of a server, as a user gave it. */
#pragma once

#include "base/error.h"

/* Refuses what is no plain http or https address, and what would give credentials away. Errors
 * never repeat the address, which may hold a password. `local` is whether it is this machine. */
bool vp_check_address(const char *address, bool has_credentials, bool *local, vp_error *error);
