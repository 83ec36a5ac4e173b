/* The unwind tables of a jitdump file. A handler cannot read files, so the collector puts those of
 * the functions that it has seen run into shared memory. Safe in a signal handler. */
#pragma once

#include "walk/generated.h"

/* Does nothing if it is there already. It takes the place of any other for the same addresses. */
void vp_jit_tables_put(vp_jit_tables *tables, const vp_jit_table *table);
/* Copies the table of the code that is at `address` right now. */
bool vp_jit_tables_find(const vp_jit_tables *tables, vp_memory_reader *memory, uintptr_t address,
                        vp_jit_table *table);
