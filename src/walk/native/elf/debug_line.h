/* DWARF's line tables, of versions 2 to 5. libdw cannot serve for a JIT's, which must be read while
 * their code is still there. Safe in a signal handler. */
#pragma once

#include "walk/generated.h"
#include "walk/native/elf/eh_frame.h"

/* Copies of the sections in our own memory, already relocated. They may be damaged. */
typedef struct {
    vp_span program; /* .debug_line */
    vp_span strings; /* .debug_line_str */
} vp_line_sections;

/* Leaves `lines` empty if no table covers the function's code. */
void vp_debug_line_read(vp_line_sections sections, vp_span code, vp_function_lines *lines);
