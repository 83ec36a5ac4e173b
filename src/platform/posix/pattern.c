#include "platform/pattern.h"

#include <regex.h>
#include <stdlib.h>

struct vp_pattern {
    regex_t compiled;
};

vp_pattern *vp_pattern_new(const char *expression, vp_error *error) {
    vp_pattern *pattern = malloc(sizeof *pattern);
    if (!pattern) {
        vp_fail_memory(error);
        return NULL;
    }
    int problem = regcomp(&pattern->compiled, expression, REG_EXTENDED | REG_NOSUB);
    if (!problem)
        return pattern;
    char reason[128];
    regerror(problem, &pattern->compiled, reason, sizeof reason);
    vp_fail(error, "'%s' is no regular expression: %s", expression, reason);
    free(pattern);
    return NULL;
}

bool vp_pattern_found_in(const vp_pattern *pattern, const char *text) {
    return regexec(&pattern->compiled, text, 0, NULL, 0) == 0;
}

void vp_pattern_free(vp_pattern *pattern) {
    if (pattern)
        regfree(&pattern->compiled);
    free(pattern);
}
