/* Fits the name of a function into few columns, by leaving out what tells least. */
#pragma once

#include "base/buffer.h"

/* As vp_add_fitted(). A qualified name loses its template arguments, then its outer scopes, and
 * only then its end. Any other text just loses its end. */
size_t vp_add_fitted_name(vp_buffer *buffer, const char *name, size_t width);
