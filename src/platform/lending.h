/* A process that has changed its user or its root folder can no longer open the run's file. So a
 * launcher that runs as root opens it for the processes that descend from it. */
#pragma once

/* Before the command starts. `given` is the file's path as the user gave it, and must last;
 * `absolute` is the one that the processes know. */
void vp_lending_prepare(const char *given, const char *absolute);
/* Once it has started. Lending then goes on until this process ends. */
void vp_lending_begin(void);

/* A descriptor that appends to the file, or -1. Keeps errno. */
int vp_borrow_output(const char *absolute);
