// Replaces `new` and `delete` with a pair that keeps a header, as debugging allocators do.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

constexpr size_t HEADER = 16;
static int live;

void *operator new(size_t size) {
    live++;
    char *header = (char *)malloc(size + HEADER);
    return header + HEADER;
}

void operator delete(void *block) noexcept {
    live--;
    free((char *)block - HEADER);
}

void operator delete(void *block, size_t) noexcept {
    operator delete(block);
}

int main() {
    std::runtime_error error("the C++ library allocates this text");
    printf("%d\n", live);
}
