#include "symbols/names.h"

#include <string.h>

#include "base/text.h"
#include "profile/records.h"

void vp_name_drop_suffixes(char *name) {
    static const char *const words[] = {"cold", "isra",     "part",       "constprop",
                                        "llvm", "lto_priv", "localalias", "clone",
                                        "warm", "__uniq",   "org",        "specialized"};
    if (!name[0])
        return;
    name[1 + strcspn(name + 1, "@")] = 0;
    /* Dots are also part of Go's and Rust's names, so only known words and numbers go. */
    for (char *dot; (dot = strrchr(name + 1, '.')); *dot = 0) {
        size_t known = 0;
        while (known < VP_COUNT(words) && strcmp(dot + 1, words[known]) != 0)
            known++;
        if (known == VP_COUNT(words) && (!dot[1] || dot[1 + strspn(dot + 1, "0123456789")]))
            return;
    }
}

void vp_name_add_bare(const char *signature, vp_buffer *name) {
    const char *start = signature, *end = strrchr(signature, ')');
    if (end && !strpbrk(end, ":>")) {
        for (int depth = 1; depth && end > signature;) {
            end--;
            depth += (*end == ')') - (*end == '(');
        }
    } else {
        end = signature + strlen(signature);
    }
    /* The return type ends at the last space outside brackets. Operators may hold both. */
    int depth = 0;
    for (const char *next = signature; next < end; next++) {
        if (!depth && vp_starts_with(next, "operator") && (next == start || next[-1] == ':'))
            break;
        depth += (strchr("<({[", *next) != NULL) - (strchr(">)}]", *next) != NULL);
        if (*next == ' ' && !depth && !vp_starts_with(next, " const::"))
            start = next + 1;
    }
    if (start == end)
        start = signature, end = signature + strlen(signature);
    vp_buffer_add(name, start, VP_MIN((size_t)(end - start), VP_MAX_NAME - 8));
}
