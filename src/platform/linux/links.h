/* Opening a file in a folder that a less privileged process may write to. */
#pragma once

/* Opens a regular file to append to it; or gives -1. Whoever may write to a folder on the way could
 * put a link there, to a file that only we can write. So any link, hard or symbolic, gives ELOOP.
 */
int vp_open_without_links(const char *path);
