#include "profile/requests.h"

static uint64_t key_of(const vp_profile *profile, vp_id process, uint32_t number) {
    return vp_pair(profile->processes.items[process].pid, number);
}

bool vp_index_requests(const vp_profile *profile, vp_map *index) {
    for (size_t i = 0; i < profile->requests.count; i++) {
        const vp_request *request = &profile->requests.items[i];
        if (!vp_map_put(index, key_of(profile, request->process, request->number), i + 1))
            return false;
    }
    return true;
}

const vp_request *vp_request_of(const vp_profile *profile, const vp_map *index,
                                const vp_sample *sample) {
    if (!sample->request)
        return NULL;
    vp_id process = profile->threads.items[sample->thread].process;
    uint64_t place = vp_map_get(index, key_of(profile, process, sample->request));
    return place ? &profile->requests.items[place - 1] : NULL;
}

bool vp_label_request_samples(vp_profile *profile) {
    vp_map index = {0}, labelled = {0};
    bool ok = vp_index_requests(profile, &index);
    for (size_t i = 0; ok && index.count && i < profile->samples.count; i++) {
        vp_sample *sample = &profile->samples.items[i];
        const vp_request *request = vp_request_of(profile, &index, sample);
        const char *route = request ? vp_route_in(profile, request->labels) : NULL;
        if (!route || vp_route_in(profile, sample->labels))
            continue;
        uint64_t key = vp_pair(sample->labels, request->labels);
        vp_id labels = (vp_id)vp_map_get(&labelled, key);
        sample->labels = labels ? labels
                                : vp_profile_with_label(profile, sample->labels,
                                                        (vp_label){VP_LABEL_ROUTE, route});
        ok = sample->labels && vp_map_put(&labelled, key, sample->labels);
    }
    vp_map_free(&index);
    vp_map_free(&labelled);
    return ok;
}
