/* The interpreters that this process holds, and that we have walkers of our own for. */
#pragma once

/* Registers a walker for each in the modules that it has not yet seen. It never calls malloc, and
 * takes the session's lock only when it finds one. Keeps errno. */
void vp_find_interpreters(void);

/* A sentence for the user if one of them cannot be read; otherwise NULL. It never changes after
 * that, but may come at any time. */
const char *vp_interpreter_problem(void);
