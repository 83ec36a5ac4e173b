/* Functions that a program sent to its workers, which keep their names and lines but not their
 * file.
 */
#pragma once

#include "profile/profile.h"

/* Gives each the file of the user's that defines it on that line. False when memory ran out. */
bool vp_place_shipped_functions(vp_profile *profile);
