#include "platform/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

vp_terminal vp_terminal_of(FILE *stream) {
    struct winsize size = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &size);
    return vp_terminal_as_wished(isatty(fileno(stream)), size.ws_col, size.ws_row);
}
