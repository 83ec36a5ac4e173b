/* The program's threads touch a recording's memory only between entering and leaving this gate.
 * So whoever has waited for those inside knows that none of them holds anything older. */
#pragma once

#include <stdbool.h>

#include "platform/system.h"

enum { VP_MAX_TURNS = 256 };

/* At most `turns` threads are inside at once. */
void vp_read_sections_open(unsigned turns);
/* Waits for those inside. */
void vp_read_sections_close(void);
/* In the child of a fork, where no one is inside any more. */
void vp_read_sections_reset(void);
/* Returns once all who were inside at the call have left. */
void vp_read_sections_wait(void);

enum { VP_SECTIONS_CLOSED = -1, VP_SECTIONS_FULL = -2 };

/* For an interrupt, and for our own threads. Gives the number of a turn, or one of the above. */
int vp_read_section_try_enter(void);
void vp_read_section_release(int turn);

/* For code that the program calls, from its signal handlers too. None of those runs until it has
 * left: one that jumped away, or ended the process, would keep the collector waiting. */
typedef struct {
    int turn;
    vp_signal_mask signals;
} vp_read_section;

/* Waits for a turn. False if the gate is closed. */
bool vp_read_section_enter(vp_read_section *pass);
void vp_read_section_leave(const vp_read_section *pass);
