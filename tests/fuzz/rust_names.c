/* A libFuzzer entry point. The input is a symbol. */
#include <stdlib.h>
#include <string.h>

#include "profile/records.h"
#include "symbols/names.h"

/* How many inputs were well formed. */
size_t rust_names_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *symbol = strndup((const char *)data, size);
    vp_buffer name = {0};
    rust_names_found += vp_demangle_rust(symbol, &name);
    vp_name_add_bare(symbol, &name);
    vp_name_drop_suffixes(symbol);
    if (name.size > 2 * VP_MAX_NAME)
        abort();
    vp_buffer_free(&name);
    free(symbol);
    return 0;
}
