/* Source lines and inlined functions, from a module's debug information. It loads a library, so
 * the recorder never uses it. */
#pragma once

#include "profile/records.h"

typedef struct vp_lines vp_lines;

typedef struct {
    const char *name; /* perhaps mangled */
    const char *file;
    uint32_t first_line, line;
} vp_source_frame;

enum { VP_MAX_INLINED = 64 };

/* NULL unless debug information for that very build is at hand, and can be read. With `copy` it
 * is read into memory, which is slower, but safe from later changes to the file. */
vp_lines *vp_lines_open(const vp_module *module, bool copy);
void vp_lines_close(vp_lines *lines);
/* The function at `address`, then those inlined into it. Texts last until vp_lines_close(). */
size_t vp_lines_find(vp_lines *lines, uint32_t address, vp_source_frame frames[VP_MAX_INLINED]);
