/* Puts into words how an object is reached from a root. It names modules, types, variables and
 * attributes, and never a key or a value. */
#pragma once

#include "walk/cpython/objects.h"

typedef enum { VP_ROOT_MODULE, VP_ROOT_FRAME, VP_ROOT_THREAD } vp_root_kind;

enum { VP_LONGEST_CHAIN = 24, VP_LONGEST_PATH = 512 };

/* `chain` begins with a module, a frame or a thread's state, and each item refers to the next. */
void vp_describe_chain(const vp_py *py, vp_root_kind kind, const uintptr_t *chain, size_t length,
                       char text[VP_LONGEST_PATH]);

/* The tuple of the names of a frame's variables; 0 if it has none. */
uintptr_t vp_variable_names(const vp_py *py, const vp_py_frame *frame);

/* Flags of a type, which are part of the stable ABI. */
#define VP_IS_HEAP_TYPE (1U << 9)
#define VP_HAS_GC (1U << 14)
#define VP_IS_METATYPE (1U << 31)

static inline uint32_t vp_type_flags(const vp_py *py, uintptr_t type) {
    return (uint32_t)vp_py_int(py, type, py->at->type.flags);
}
