#include "recorder/vms.h"

#include "recorder/recorder.h"
#include "recorder/session.h"

vp_walkers vp_own_walkers;
static bool begun;

void vp_announce_walkers(void) {
    vp_walker *walker;
    vp_place place;
    for (unsigned i = 0;
         vp_recorder->announce_module && (walker = vp_walker_at(&vp_own_walkers, i)); i++)
        if (vp_modules_find(walker->own_address, &place))
            vp_recorder->announce_module(place.module);
}

bool vp_register_walker(vp_walker *walker) {
    vp_lock_take(&vp_session_lock);
    bool fits = !vp_walker_named(&vp_own_walkers, walker->name) &&
                !vp_walker_at(&vp_own_walkers, VP_MAX_WALKERS - 1);
    if (fits && begun && walker->methods->begin)
        walker->methods->begin(walker);
    if (fits)
        vp_walkers_add(&vp_own_walkers, walker);
    if (fits && vp_is_recording_process())
        vp_announce_walkers();
    vp_lock_release(&vp_session_lock);
    return fits;
}

static void tell_all(bool begin) {
    vp_walker *walker;
    for (unsigned i = 0; begun != begin && (walker = vp_walker_at(&vp_own_walkers, i)); i++) {
        void (*callback)(vp_walker *) = begin ? walker->methods->begin : walker->methods->end;
        if (callback)
            callback(walker);
    }
    begun = begin;
}

void vp_vms_begin(void) {
    tell_all(true);
}

void vp_vms_end(void) {
    tell_all(false);
}
