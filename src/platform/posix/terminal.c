#include "platform/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static unsigned size_from(const char *variable, unsigned otherwise) {
    const char *value = getenv(variable);
    long size = value ? strtol(value, NULL, 10) : 0;
    return size > 0 && size < 10000 ? (unsigned)size : otherwise;
}

vp_terminal vp_terminal_of(FILE *stream) {
    const char *kind = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    struct winsize size = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &size);
    bool present = isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
    return (vp_terminal){present, present && !(no_colour && *no_colour),
                         size_from("COLUMNS", size.ws_col), size_from("LINES", size.ws_row)};
}
