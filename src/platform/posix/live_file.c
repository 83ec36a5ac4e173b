#include "platform/live_file.h"

#include <sys/stat.h>

bool vp_live_file_began_anew(FILE *file, const char *path) {
    struct stat opened, named;
    return !fstat(fileno(file), &opened) && !stat(path, &named) && S_ISREG(named.st_mode) &&
           (opened.st_dev != named.st_dev || opened.st_ino != named.st_ino ||
            named.st_size < ftello(file));
}
