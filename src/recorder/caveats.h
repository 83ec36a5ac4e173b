/* The sentences that the program adds to every recording's line on trust. */
#pragma once

/* Sends all so far, as a recording begins. */
void vp_send_caveats(void);
/* Adds one to this recording alone. */
void vp_send_caveat_now(const char *sentence);
