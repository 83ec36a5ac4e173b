/* Has a malloc of its own, which only RTLD_DEEPBIND lets it use. */
#include <stdlib.h>

static char pool[4096];
static int live;
static void *early;

void *malloc(size_t size) {
    return pool + size * (size_t)live++;
}

void free(void *block) {
    live -= block != NULL;
}

__attribute__((constructor)) static void prepare(void) {
    early = malloc(64);
}

int work(void) {
    free(early);
    return live;
}
