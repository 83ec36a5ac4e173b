#include "mutating.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "testing.h"

size_t fuzz_rounds(void) {
    const char *asked = getenv("VMPROF_FUZZ_ROUNDS");
    return asked ? strtoul(asked, NULL, 10) : 1500;
}

static void leave_seed(const char *folder, const char *name, const void *bytes, size_t size) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%zu", folder, name, size);
    FILE *file = fopen(path, "wb");
    assert_true(file && fwrite(bytes, size, 1, file) && !fclose(file));
}

void mutate(const char *name, int (*harness)(const uint8_t *, size_t), const void *original,
            size_t size) {
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff};
    const char *seeds = getenv("VMPROF_FUZZ_SEEDS");
    if (seeds)
        leave_seed(seeds, name, original, size);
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
