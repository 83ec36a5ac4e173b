/* Gives the functions of a Python extension module the names that Python knows them by. */
#pragma once

#include "walk/cpython/methods.h"

/* Of one file. It starts zeroed. */
typedef struct {
    char name[64]; /* empty if the file is no extension */
    vp_py_methods methods;
    unsigned scans;
    uint64_t scanned_ns;
} vp_extension;

/* Fills in the name, if the module exports what Python looks for in one. */
void vp_extension_recognise(vp_extension *self, const vp_loaded_image *image,
                            vp_memory_reader *memory);
/* Whether vp_extension_scan() could tell more of the function at that address in the file. */
bool vp_extension_needs_scan(const vp_extension *self, uint32_t function);
void vp_extension_scan(vp_extension *self, const vp_loaded_image *image, vp_memory_source *source);
/* Its Python name, or else its symbol, which may be NULL. */
const char *vp_extension_name(const vp_extension *self, uint32_t function, const char *symbol);
