/* Finds the interpreter that a module holds, and makes its walker. Nothing here calls malloc. */
#pragma once

#include "base/error.h"
#include "walk/image.h"
#include "walk/walk.h"

/* Whether vp_walker_for() has anything to say of it. This takes two look-ups, and no walk. */
bool vp_holds_interpreter(const vp_loaded_image *image, vp_memory_reader *memory);

/* `walk` has been begun, and serves to read memory. The interpreter need not be initialised yet.
 * The result is the caller's, to give to its `free` method. It is NULL with an empty message if the
 * module holds no VM, and NULL with a sentence for the user if it holds one that we cannot read.
 * A module that the loader is still relocating gives NULL, an empty message and the code EAGAIN. */
vp_walker *vp_walker_for(const vp_loaded_image *image, vp_walk *walk, vp_error *problem);
