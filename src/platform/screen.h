/* The whole terminal, taken over for a live view. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define VP_SCREEN_ENTER "\033[?1049h\033[?25l\033[?7l" /* second screen, no cursor, no wrapping */
#define VP_SCREEN_LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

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
