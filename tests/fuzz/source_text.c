/* A libFuzzer entry point. The input is a source file: it is shown, and functions are named by it
 * as CPython 3.10's and Lua's are. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/source.h"
#include "walk/cpython/cpython.h"
#include "walk/lua/lua.h"

/* How many functions got a name from the source. */
size_t source_names_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static vp_cpython python = {.build.minor = 10};
    static vp_lua lua;
    static unsigned turn;
    int fd = memfd_create("source", 0);
    char path[64];
    /* Lua's reader keeps the file of the latest path, so no two in a row are the same. */
    snprintf(path, sizeof path, "/proc/self/fd/%s%d", turn++ % 2 ? "./" : "", fd);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    vp_buffer text = {0};
    if (vp_source_read(path, vp_source_hash(path), &text) && strchr(vp_buffer_text(&text), '\r'))
        abort();
    vp_buffer_free(&text);
    for (uint32_t line = 1; line < 100; line += 1 + line / 4) {
        vp_lua_details details = {.parameter_count = (uint8_t)(line % 2), .is_file = true};
        vmprof_code_info code = {"", "f", path, line, &details, sizeof details};
        source_names_found += strcmp(vp_py_full_name(&python.base, &code), "f") != 0;
        source_names_found += strcmp(vp_lua_full_name(&lua.base, &code), "f") != 0;
    }
    close(fd);
    return 0;
}
