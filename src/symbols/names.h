/* From the names that linkers see to those that programmers wrote. */
#pragma once

#include "base/buffer.h"

/* Cuts off version tags, and what compilers add to a function's copies and parts. */
void vp_name_drop_suffixes(char *name);

/* Each of these appends the function's name as its language writes it, without parameters, and
 * appends nothing when it returns false. */
bool vp_demangle_rust(const char *symbol, vp_buffer *name);
/* Rust, and C++ if the process has a C++ runtime already: it loads and starts nothing. */
bool vp_demangle_in_process(const char *symbol, vp_buffer *name);

/* For readers alone, since it may load a C++ runtime and start a child process. */
typedef struct vp_demangler vp_demangler;
/* NULL when memory ran out. */
vp_demangler *vp_demangler_new(void);
void vp_demangler_free(vp_demangler *demangler);
bool vp_demangle(vp_demangler *demangler, const char *symbol, vp_buffer *name);

/* Appends a demangled C++ signature without its return type and parameters. */
void vp_name_add_bare(const char *signature, vp_buffer *name);
