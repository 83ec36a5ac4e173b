#include "base/array.h"

#include <stdint.h>

#include "base/error.h"

bool vp_array_grow(void **items, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted > SIZE_MAX / 2 / item_size)
        return false;
    size_t grown = VP_MAX(wanted, *capacity + *capacity / 2 + 8);
    void *moved = realloc(*items, grown * item_size);
    if (!moved)
        return vp_count_shortage();
    *items = moved;
    *capacity = grown;
    return true;
}
