#include "walk/walker.h"

#include <string.h>

#include "platform/files.h"
#include "profile/source.h"

static void add_piece(void *text, const void *bytes, size_t size) {
    vp_buffer_add(text, bytes, size);
}

bool vp_walker_read_source(const vp_walker *walker, const char *path, vp_buffer *text) {
    const vp_source_reader *reader = &walker->read_source;
    return (reader->read ? reader->read(reader->context, path, VP_MAX_SOURCE, add_piece, text)
                         : vp_read_regular_file(path, VP_MAX_SOURCE, add_piece, text)) &&
           !text->failed;
}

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
