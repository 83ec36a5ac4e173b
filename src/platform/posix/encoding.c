#include "platform/encoding.h"

#include <iconv.h>

bool vp_add_decoded(vp_buffer *utf8, const char *encoding, const void *bytes, size_t size) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return false;
    size_t room = size * 4, left = room;
    char *from = (char *)bytes, *to = (char *)vp_buffer_room(utf8, room);
    bool ok = to && iconv(converter, &from, &size, &to, &left) != (size_t)-1;
    if (ok)
        utf8->size += room - left;
    iconv_close(converter);
    return ok;
}
