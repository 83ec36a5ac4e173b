/* What is known of the terminal behind a standard stream. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    bool present;           /* and able to move its cursor */
    bool colour;            /* present, and NO_COLOR is not set */
    unsigned columns, rows; /* COLUMNS and LINES come first; 0 if unknown */
} vp_terminal;

vp_terminal vp_terminal_of(FILE *stream);
/* For the platform's: what the system says, as the environment overrides it. */
vp_terminal vp_terminal_as_wished(bool present, unsigned columns, unsigned rows);
