/* Keeps the programs that a recorded process starts in the run. */
#pragma once

/* `path` is how LD_PRELOAD names the preloaded library, and must last. Until this is called, the
 * environments of other programs are left alone. */
void vp_note_preloaded_library(const char *path);
