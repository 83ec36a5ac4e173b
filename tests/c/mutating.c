#include "mutating.h"

#include <stdlib.h>
#include <string.h>

#include "testing.h"

size_t fuzz_rounds(void) {
    const char *asked = getenv("VMPROF_FUZZ_ROUNDS");
    return asked ? strtoul(asked, NULL, 10) : 1500;
}

void mutate(int (*harness)(const uint8_t *, size_t), const void *original, size_t size) {
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff};
    uint64_t seed = size;
    for (size_t round = fuzz_rounds(); round; round--) {
        size_t kept = random_below(&seed, 8) ? size : 1 + random_below(&seed, size);
        uint8_t *input = memcpy(malloc(kept), original, kept);
        for (size_t left = 1 + random_below(&seed, 2 + size / 200); left; left--) {
            uint8_t choices[] = {edges[random_below(&seed, sizeof edges)],
                                 input[random_below(&seed, kept)],
                                 (uint8_t)random_below(&seed, 256)};
            input[random_below(&seed, kept)] = choices[random_below(&seed, sizeof choices)];
        }
        harness(input, kept);
        free(input);
    }
}
