/* Gives the functions of a Python extension module the names that Python knows them by. */
#pragma once

#include "walk/cpython/live_methods.h"
#include "walk/native/elf/mappings.h"

/* Of one file. It starts zeroed. */
typedef struct {
    char name[64]; /* empty if the file is no extension */
    vp_py_methods in_data, on_heap;
    bool has_read_data;
    unsigned heap_searches;
    size_t searched_size;
} vp_extension;

/* Fills in the name, if the module exports what Python looks for in one. */
void vp_extension_recognise(vp_extension *self, const vp_loaded_image *image,
                            vp_memory_reader *memory);
void vp_extension_read_data(vp_extension *self, const vp_loaded_image *image,
                            vp_memory_source *source);
/* Does nothing if the function at that address in the file is known well enough. */
void vp_extension_search_heap(vp_extension *self, const vp_mapping *mapping, vp_walker *python,
                              vmprof_walk *walk, uint32_t function);
/* Its Python name, or else its symbol, which may be NULL. */
const char *vp_extension_name(const vp_extension *self, uint32_t function, const char *symbol);
