#pragma once

/* Adds the hooks that a process with a thread of ours needs. Needs the session's lock. */
void vp_hide_own_threads(void);
