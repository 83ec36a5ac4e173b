#include "testing.h"

#include "base/map.h"

uint64_t random_below(uint64_t *seed, uint64_t limit) {
    return vp_hash(vp_hash(++*seed)) % limit;
}
