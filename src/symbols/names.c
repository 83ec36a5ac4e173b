#include "symbols/names.h"

#include <string.h>

#include "base/compiler.h"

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
