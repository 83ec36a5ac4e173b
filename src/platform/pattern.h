/* Extended regular expressions, as `grep -E` reads them. */
#pragma once

#include "base/error.h"

typedef struct vp_pattern vp_pattern;

/* NULL on failure. */
vp_pattern *vp_pattern_new(const char *expression, vp_error *error);
bool vp_pattern_found_in(const vp_pattern *pattern, const char *text);
void vp_pattern_free(vp_pattern *pattern);
