#include "platform/encoding.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "platform/windows/win32.h"

/* Without hyphens and underscores. One that ends in "#" is followed by a number, to be added. */
static const struct {
    const char *name;
    unsigned page;
} PAGES[] = {{"utf8", CP_UTF8}, {"ascii", 20127},   {"usascii", 20127},  {"latin1", 28591},
             {"latin2", 28592}, {"latin9", 28605},  {"iso8859#", 28590}, {"cp#", 0},
             {"windows#", 0},   {"koi8r", 20866},   {"koi8u", 21866},    {"shiftjis", 932},
             {"sjis", 932},     {"eucjp", 20932},   {"euckr", 949},      {"gbk", 936},
             {"gb2312", 936},   {"gb18030", 54936}, {"big5", 950},       {"macroman", 10000}};

/* 0 if unknown. */
static unsigned code_page(const char *encoding) {
    char name[32] = "";
    for (size_t length = 0; *encoding && length + 1 < sizeof name; encoding++)
        if (*encoding != '-' && *encoding != '_')
            name[length++] = (char)tolower((unsigned char)*encoding);
    for (size_t i = 0; i < VP_COUNT(PAGES); i++) {
        size_t length = strcspn(PAGES[i].name, "#");
        if (strncmp(name, PAGES[i].name, length) == 0 && !PAGES[i].name[length] == !name[length])
            return PAGES[i].page + (unsigned)strtoul(name + length, NULL, 10);
    }
    return 0;
}

/* Gives how many units it wrote. UTF-16 has no code page, and says its byte order itself. */
static int decode(const char *encoding, const uint8_t *bytes, int size, wchar_t *wide) {
    if (strcmp(encoding, "UTF-16") != 0) {
        unsigned page = code_page(encoding);
        return page ? MultiByteToWideChar(page, MB_ERR_INVALID_CHARS, (const char *)bytes, size,
                                          wide, size)
                    : 0;
    }
    int count = 0, big_endian = bytes[0] == 0xfe;
    for (int at = 2; at + 1 < size; at += 2)
        wide[count++] = (wchar_t)(bytes[at + big_endian] | bytes[at + !big_endian] << 8);
    return count;
}

bool vp_add_decoded(vp_buffer *utf8, const char *encoding, const void *bytes, size_t size) {
    wchar_t *wide = size && size < INT_MAX / 3 ? malloc(size * sizeof *wide) : NULL;
    int count = wide ? decode(encoding, bytes, (int)size, wide) : 0;
    char *room = count ? (char *)vp_buffer_room(utf8, 3 * (size_t)count) : NULL;
    int added = room ? WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, count, room,
                                           3 * count, NULL, NULL)
                     : 0;
    utf8->size += (size_t)added;
    free(wide);
    return added || !size;
}
