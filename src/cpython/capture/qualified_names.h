#pragma once

#include "vmprof.h"

/* Such as "Shape.area", by the code's source file. Valid until the next call. For the collector. */
const char *vp_python_qualified_name(const vmprof_code_info *code);
