#include "platform/terminal.h"

#include <stdlib.h>
#include <string.h>

static unsigned size_from(const char *variable, unsigned otherwise) {
    const char *value = getenv(variable);
    long size = value ? strtol(value, NULL, 10) : 0;
    return size > 0 && size < 10000 ? (unsigned)size : otherwise;
}

vp_terminal vp_terminal_as_wished(bool present, unsigned columns, unsigned rows) {
    const char *kind = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    present = present && !(kind && strcmp(kind, "dumb") == 0);
    return (vp_terminal){present, present && !(no_colour && *no_colour),
                         size_from("COLUMNS", columns), size_from("LINES", rows)};
}
