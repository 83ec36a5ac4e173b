/* A libFuzzer entry point. The input is the name of a function. */
#include "symbols/source_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/short_name.h"
#include "base/text.h"

size_t source_names_given;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *symbol = strndup(size ? (const char *)data : "", size);
    vp_buffer name = {0};
    vp_add_source_name(&name, symbol, "/m.so");
    vp_add_generated_name(&name, symbol);
    source_names_given += name.size > 0;
    vp_is_body_of(symbol, vp_buffer_text(&name));
    name.size = 0;
    size_t width = size % 40;
    if (vp_add_fitted_name(&name, symbol, width) > width)
        abort();
    vp_buffer_free(&name);
    free(symbol);
    return 0;
}
