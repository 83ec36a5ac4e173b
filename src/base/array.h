/* Growable arrays of any type. A zeroed array is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define VP_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Each of these is false when memory ran out, and leaves the array as it was. */
#define vp_array_reserve(array, wanted)                                                            \
    ((wanted) <= (array)->capacity ||                                                              \
     vp_array_grow((void **)&(array)->items, &(array)->capacity, wanted, sizeof *(array)->items))
/* NOLINTBEGIN(bugprone-assignment-in-if-condition, bugprone-inc-dec-in-conditions) */
#define vp_array_push(array, ...)                                                                  \
    (vp_array_reserve(array, (array)->count + 1) &&                                                \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))
/* NOLINTEND(bugprone-assignment-in-if-condition, bugprone-inc-dec-in-conditions) */

#define vp_array_free(array)                                                                       \
    (free((void *)(array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

bool vp_array_grow(void **items, size_t *capacity, size_t wanted, size_t item_size);
