// Each function whose name begins with "keep" ends up holding 32 MiB, and the others nothing.
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

constexpr size_t TOTAL = 32 << 20, SIZE = 1024, COUNT = TOTAL / SIZE;
static void *blocks[COUNT];
// A library's table of functions is filled in by the loader, and not through its imports.
static void (*volatile free_from_table)(void *) = free;

struct alignas(256) Aligned {
    char bytes[SIZE];
};

static char *map(size_t size, int flags) {
    return (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
                        -1, 0);
}

#define EACH(name, ...)                                                                            \
    extern "C" void name() {                                                                       \
        for (void *&block : blocks)                                                                \
            __VA_ARGS__;                                                                           \
    }
EACH(keep_malloc, block = malloc(SIZE))
EACH(keep_calloc, block = calloc(SIZE / 8, 8))
EACH(keep_realloc, block = realloc(malloc(16), SIZE))
EACH(keep_aligned_alloc, block = aligned_alloc(64, SIZE))
EACH(keep_posix_memalign, (void)!posix_memalign(&block, 64, SIZE))
EACH(keep_new, block = new char[SIZE])
EACH(keep_aligned_new, block = new Aligned)
EACH(pass_malloc, block = malloc(SIZE))
EACH(free_all, free_from_table(block))
EACH(pass_new, delete (std::string *)(block = new std::string(SIZE, 'x')))

extern "C" void keep_strdup() {
    std::string text(SIZE - 1, 'x');
    for (void *&block : blocks)
        block = strdup(text.c_str());
}

extern "C" void keep_touched_part() {
    memset(map(8 * TOTAL, 0), 1, TOTAL);
}

extern "C" void keep_trimmed() {
    char *start = (char *)memset(map(2 * TOTAL, 0), 1, 2 * TOTAL);
    munmap(start + TOTAL / 2, TOTAL);
}

extern "C" void pass_mapping() {
    munmap(memset(map(TOTAL, 0), 1, TOTAL), TOTAL);
}

extern "C" void pass_exception() {
    try {
        blocks[0] = new char[(size_t)getpid() << 47];
    } catch (const std::bad_alloc &) {
        blocks[0] = nullptr;
    }
}

int main() {
    pass_exception();
    keep_malloc();
    keep_calloc();
    keep_realloc();
    keep_aligned_alloc();
    keep_posix_memalign();
    keep_new();
    keep_aligned_new();
    std::thread(keep_strdup).join();
    keep_touched_part();
    keep_trimmed();
    pass_mapping();
    pass_new();
    pass_malloc();
    std::thread(free_all).join();
}
