/* Reads GDB's JIT interface: a list of ELF objects in the program's memory, which LLVM and other
 * JITs keep up to date. It may be damaged, or change meanwhile. Safe in a signal handler. */
#pragma once

#include "walk/generated.h"

/* The function that is at `address` right now, or NULL. Its symbol is left in the cache. */
const vp_gdb_function *vp_gdb_find(vp_gdb_cache *cache, vp_memory_reader *memory,
                                   const vp_jit_hints *hints, uintptr_t address);
/* Leaves its lines in the cache, or none if its object has no debug information. */
void vp_gdb_read_lines(vp_gdb_cache *cache, vp_memory_reader *memory,
                       const vp_gdb_function *function);
