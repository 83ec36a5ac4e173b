/* From the C, C++ and Rust names that tools generate for a function to the name in its source:
 * those of Cython, mypyc, numba, pybind11, nanobind and PyO3. */
#pragma once

#include "base/buffer.h"

/* How far a function is from the one that was written. An outer wrapper has a higher number. */
typedef uint8_t vp_wrapping;
/* It only passes a call on, to a function of any name. */
enum { VP_WRAPS_ANYTHING = UINT8_MAX };

/* What the body of a parallel loop is called until its caller is known. */
#define VP_PARALLEL_LOOP "[parallel loop]"

/* `demangled` is the function's name in the file at `module_path`. It appends the source's name,
 * or nothing if that is no different. */
vp_wrapping vp_add_source_name(vp_buffer *name, const char *demangled, const char *module_path);
/* The same for a symbol of generated code. */
vp_wrapping vp_add_generated_name(vp_buffer *name, const char *symbol);

/* Whether two source names stand for one function, as far as symbols can tell. */
bool vp_is_same_source_name(const char *a, const char *b);
/* Whether `callee` is the body of a built-in function: a method of that name in C++ or Rust, or
 * what Argument Clinic has split off. */
bool vp_is_body_of(const char *callee, const char *built_in);
