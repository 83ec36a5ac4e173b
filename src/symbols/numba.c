/* numba writes the module and the qualified name as one nested C++ name, and tags that with the
 * function's version. It spells other characters than letters and digits as in "_3c". */
#include "symbols/numba.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* An underscore is not escaped, so "conv_3d" and "conv=" look alike. Only the brackets of names
 * such as "<locals>" are taken for escapes, and the bytes of UTF-8 in whole characters. */
static size_t unescape(const char *part, size_t length, char *into) {
    bool bracketed = length > 6 && !memcmp(part, "_3c", 3) && !memcmp(part + length - 3, "_3e", 3);
    size_t size = 0;
    for (size_t i = 0; i < length;) {
        char bytes[5] = "";
        for (size_t k = 0, at = i;
             k < 4 && at + 3 <= length && part[at] == '_' && isxdigit((uint8_t)part[at + 1]) &&
             isxdigit((uint8_t)part[at + 2]);
             k++, at += 3)
            bytes[k] = (char)strtol((char[]){part[at + 1], part[at + 2], 0}, NULL, 16);
        uint32_t code;
        size_t count = bytes[0] ? vp_utf8_decode(bytes, &code) : 0;
        if (count > 1 || (bracketed && (i == 0 || i == length - 3))) {
            memcpy(into + size, bytes, count);
            size += count;
            i += 3 * count;
        } else {
            into[size++] = part[i++];
        }
    }
    return size;
}

static unsigned wrapping_of(const char *symbol, const char *mangled) {
    if (vp_starts_with(symbol, ".kernel."))
        return 3;
    return symbol != mangled ? 2 : vp_starts_with(mangled, "_ZN7cpython");
}

bool vp_numba_parse(const char *symbol, vp_numba_name *parsed) {
    const char *mangled = strstr(symbol, "_ZN");
    if (!mangled)
        return false;
    *parsed = (vp_numba_name){.wrapping = wrapping_of(symbol, mangled)};
    const char *next =
        mangled + strlen(vp_starts_with(mangled, "_ZN7cpython") ? "_ZN7cpython" : "_ZN");
    char dotted[sizeof parsed->name];
    size_t size = 0;
    while (isdigit((uint8_t)*next)) {
        char *part;
        size_t length = strtoul(next, &part, 10);
        if (length >= sizeof dotted - size || strnlen(part, length) < length)
            return false;
        size += unescape(part, length, dotted + size);
        dotted[size++] = '.';
        next = part + length;
    }
    if (!size || *next != 'B' || next[1 + strspn(next + 1, "0123456789")] != 'v')
        return false;
    dotted[size - 1] = 0;
    /* The module ends before the last part, or before the outermost function or class. */
    char *locals = strstr(dotted, ".<locals>"), *start = locals ? locals : dotted + size - 1;
    do {
        for (start--; start > dotted && *start != '.';)
            start--;
        char *outer = start;
        while (outer > dotted && outer[-1] != '.')
            outer--;
        if (outer <= dotted || !isupper((uint8_t)*outer))
            break;
    } while (start > dotted);
    if (start <= dotted)
        return false;
    *start = 0;
    memcpy(parsed->module, dotted, strlen(dotted) + 1);
    memcpy(parsed->name, start + 1, strlen(start + 1) + 1);
    parsed->is_parallel_loop = vp_starts_with(parsed->name, "__numba_parfor_gufunc");
    return true;
}
