/* For the platforms on which a launcher cannot tell who asks. */
#include "platform/lending.h"

void vp_lending_prepare(const char *given, const char *absolute) {
    (void)given, (void)absolute;
}

void vp_lending_begin(void) {}

int vp_borrow_output(const char *absolute) {
    (void)absolute;
    return -1;
}
