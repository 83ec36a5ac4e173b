/* From a str's characters to UTF-8. Safe in a signal handler, and needs no Python.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns how many bytes it wrote, at most four. */
static inline size_t vp_encode_character(uint32_t character, char *text) {
    /* How Python holds the bytes of a path that are not UTF-8. */
    if (character >= 0xdc80 && character <= 0xdcff) {
        *text = (char)(character & 0xff);
        return 1;
    }
    if (character < 0x80) {
        *text = character ? (char)character : '?';
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, character >>= 6)
        text[i] = (char)(0x80 | (character & 0x3f));
    *text = (char)(0xf00U >> size | character);
    return size;
}
