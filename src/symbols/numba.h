/* The symbols that numba gives to the functions that it compiles. */
#pragma once

#include <stdbool.h>

typedef struct {
    char module[256], name[256]; /* as "shop.prices", and "Basket.total" */
    unsigned wrapping;           /* 0 for the function itself; an outer wrapper has more */
    bool is_parallel_loop;       /* the body of one, which has no name of its own */
} vp_numba_name;

/* False for any other symbol. */
bool vp_numba_parse(const char *symbol, vp_numba_name *parsed);
