/* Libraries that are used only where they are installed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    void *pointer; /* the address of the function pointer to fill */
} vp_library_symbol;

/* Loads "curl", say, of that major version, for good. False if it or a symbol is missing. */
bool vp_library_load(const char *name, unsigned version, const vp_library_symbol *symbols,
                     size_t count);
