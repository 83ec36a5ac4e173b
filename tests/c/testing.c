#define TESTING_DEFINES_SKIP
#include "testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

uint64_t random_below(uint64_t *seed, uint64_t limit) {
    return vp_hash(vp_hash(++*seed)) % limit;
}

void log_skip(const char *test, const char *reason) {
    print_message("%s\n", reason);
    const char *path = getenv("VMPROF_SKIP_LOG");
    if (!path)
        return;
    FILE *log = fopen(path, "ab");
    if (!log)
        abort();
    fprintf(log, "%s\t%s\t%s\n", BUILD_DIR, test, reason);
    fclose(log);
}

void skip_test(const char *test, const char *reason) {
    log_skip(test, reason);
    skip();
    abort(); /* cmocka does not declare that it never returns */
}

void assert_holds(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("no '%s' in: %s", part, text ? text : "");
}
