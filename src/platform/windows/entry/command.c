/* In a locale of UTF-8, the C library converts what goes to a console. Changing the console's code
 * page instead would also change it for the command that is recorded. */
#include <locale.h>

#include "platform/windows/sections.h"

static void speak_utf8(void) {
    setlocale(LC_CTYPE, ".UTF8");
}

VP_IN_SECTION(".CRT$XCV") void (*const vp_before_main)(void) = speak_utf8;
