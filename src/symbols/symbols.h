/* Names the native functions of this process from its modules' symbol tables. It runs inside the
 * profiled program, so it loads no library and takes none of its descriptors. Not for a signal
 * handler. */
#pragma once

#include "walk/native/modules.h"

typedef struct vp_symbols vp_symbols; /* for one thread at a time */

typedef struct {
    const char *name; /* mangled; NULL if there is none. Valid until the next call. */
    uint32_t start;   /* of the function, named or not */
    bool has_lines;   /* debug information exists, so the exact address is worth keeping */
} vp_symbol;

/* NULL when memory ran out. */
vp_symbols *vp_symbols_new(void);
void vp_symbols_free(vp_symbols *symbols);
vp_symbol vp_symbols_find(vp_symbols *symbols, vp_place place);
