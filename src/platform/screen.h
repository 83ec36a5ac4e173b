/* The whole terminal, taken over for a live view. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* False unless standard input and output are both a terminal. From here on the terminal is put
 * back by vp_screen_close(), by any signal that can be caught, and while the process is stopped. */
bool vp_screen_open(void);
void vp_screen_close(void);

/* Keeps a program that is launched next off the screen: until this is called again with NULL,
 * our standard input is empty, and our output and errors go to `file`. */
void vp_screen_divert(FILE *file);

enum { VP_NO_KEY = -1, VP_KEYS_ENDED = -2 };
/* Waits for a key, and returns early when the window changes. Without a screen it only waits. */
int vp_screen_key(unsigned milliseconds);
