#include "walk/detect.h"

vp_walker *vp_walker_for(const vp_loaded_image *image, vp_walk *walk, vp_error *problem) {
    (void)image, (void)walk;
    *problem = (vp_error){0};
    return NULL;
}
