#include "base/address.h"

#include <string.h>

#include "base/text.h"

static bool is_local(const char *host) {
    size_t size = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":/");
    if (vp_starts_with(host, "127."))
        return strspn(host, "0123456789.") == size;
    return vp_starts_with(host, "[::1]") ||
           (vp_starts_with(host, "localhost") && size == strlen("localhost"));
}

bool vp_check_address(const char *address, bool has_credentials, bool *local, vp_error *error) {
    bool secure = vp_starts_with(address, "https://");
    if (!secure && !vp_starts_with(address, "http://"))
        return vp_fail(error, "the server's address must begin with https:// or http://");
    const char *host = strchr(address, '/') + 2;
    if (strchr(host, '@'))
        return vp_fail(error, "credentials in an address show in the process list: "
                              "use --credentials FILE");
    if (!strcspn(host, ":/") || strpbrk(host, "?#\\ \t\r\n"))
        return vp_fail(error, "the server's address takes a host, a port and a path, and no more");
    *local = is_local(host);
    return secure || *local || !has_credentials ||
           vp_fail(error, "credentials would cross the network unencrypted: use https://");
}
