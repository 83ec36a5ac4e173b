/* Names the code in the cache of a HotSpot JVM. A JVM reuses addresses, and writes its perf map
 * only at exit, so that cannot tell what ran earlier. Safe in a signal handler. */
#pragma once

#include "walk/generated.h"

/* A compiled method, or one of the JVM's stubs. */
typedef struct {
    uintptr_t label, method; /* the second is 0 for a stub */
    uint32_t compilation;    /* no two of a process's have the same number */
    bool is_interpreter;
} vp_hotspot_blob;

/* For an address that is on a stack, so that the JVM cannot free its code meanwhile. */
bool vp_hotspot_find(const vp_hotspot_layout *layout, vp_memory_reader *memory, uintptr_t address,
                     vp_hotspot_blob *blob);
/* The method that an interpreter's frame runs, once that is complete. */
uintptr_t vp_hotspot_interpreted_method(vp_memory_reader *memory, uintptr_t frame_pointer);
/* As "java.lang.String.hashCode", or "Interpreter". */
bool vp_hotspot_name(const vp_hotspot_layout *layout, vp_memory_reader *memory,
                     const vp_hotspot_blob *blob, char *name, size_t capacity);
/* Copies a C string, cut to fit. False if it is empty or unreadable. */
bool vp_hotspot_read_text(vp_memory_reader *memory, uintptr_t address, char *text, size_t capacity);
