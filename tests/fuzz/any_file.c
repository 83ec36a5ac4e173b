/* A libFuzzer entry point. The input is a file as the commands get it: folded, classic, or ours
 * with its chunks' headers and checksums. */
#include "loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_input(data, size);
    return 0;
}
