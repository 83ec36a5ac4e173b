#include "walk/walker.h"

#include <string.h>

vp_walker *vp_walker_named(vp_walkers *walkers, const char *name) {
    vp_walker *walker;
    for (unsigned i = 0; (walker = vp_walker_at(walkers, i)) && strcmp(walker->name, name) != 0;)
        i++;
    return walker;
}

bool vp_walkers_add(vp_walkers *walkers, vp_walker *walker) {
    unsigned count = 0;
    while (vp_walker_at(walkers, count))
        count++;
    if (count < VP_MAX_WALKERS)
        atomic_store(&walkers->items[count], walker);
    return count < VP_MAX_WALKERS;
}
