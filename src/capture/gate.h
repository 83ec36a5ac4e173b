/* The program's threads touch a recording's memory only between entering and leaving this gate.
 * So whoever has waited for those inside knows that none of them holds anything older. */
#pragma once

#include <stdbool.h>

enum { VP_MAX_TURNS = 256 };

/* At most `turns` threads are inside at once. */
void vp_gate_open(unsigned turns);
/* Waits for those inside. */
void vp_gate_close(void);
/* In the child of a fork, where no one is inside any more. */
void vp_gate_reset(void);
/* Returns once all who were inside at the call have left. */
void vp_gate_wait(void);

enum { VP_GATE_CLOSED = -1, VP_GATE_FULL = -2 };

/* Gives the number of a turn, or one of the above. Both are safe in a signal handler. */
int vp_gate_enter(void);
void vp_gate_leave(int turn);
