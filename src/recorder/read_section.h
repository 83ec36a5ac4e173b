/* The program's threads touch a recording's memory only inside a read section, as in RCU. So
 * whoever has waited for the sections under way knows that nobody holds anything older. */
#pragma once

#include <stdbool.h>

#include "platform/system.h"

/* From now on, the threads of this process may enter. */
void vp_read_sections_open(void);
/* Waits for those inside. */
void vp_read_sections_close(void);
/* In the child of a fork, where no one is inside any more. */
void vp_read_sections_reset(void);
/* Returns once all who were inside at the call have left. */
void vp_read_sections_wait(void);
/* The same for the collector, whom someone inside may be waiting for. It gives up, and returns
 * false, once `*word` is not `value`. */
bool vp_read_sections_wait_while(const atomic_uint *word, unsigned value);

/* For an interrupt, for our own threads and for the child of a vfork. Gives the number of a slot,
 * or -1 if sections are closed or too many are under way. */
int vp_read_section_try_enter(void);
void vp_read_section_release(int slot);

/* For code that the program calls, from its signal handlers too. None of those runs until it has
 * left: one that jumped away, or ended the process, would keep others waiting for ever. */
typedef struct {
    int slot;
    vp_signal_mask signals;
} vp_read_section;

/* Waits for a slot. False if sections are closed. */
bool vp_read_section_enter(vp_read_section *section);
void vp_read_section_leave(const vp_read_section *section);
