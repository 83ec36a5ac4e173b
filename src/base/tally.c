#include "base/tally.h"

void vp_tally_add(vp_tally *tally, uint64_t key, uint64_t amount) {
    uint64_t place = vp_map_get(&tally->places, key);
    if (place)
        tally->entries.items[place - 1].amount += amount;
    else if (!vp_array_push(&tally->entries, (vp_tally_entry){key, amount}) ||
             !vp_map_put(&tally->places, key, tally->entries.count))
        *tally->failed = true;
}

uint64_t vp_tally_get(const vp_tally *tally, uint64_t key) {
    uint64_t place = vp_map_get(&tally->places, key);
    return place ? tally->entries.items[place - 1].amount : 0;
}

vp_tally_entry vp_tally_largest(const vp_tally *tally) {
    vp_tally_entry largest = {0};
    for (size_t i = 0; i < tally->entries.count; i++)
        if (tally->entries.items[i].amount > largest.amount)
            largest = tally->entries.items[i];
    return largest;
}

static int compare_entries(const void *a, const void *b) {
    const vp_tally_entry *first = a, *second = b;
    int order = vp_descending(first->amount, second->amount);
    return order ? order : vp_descending(second->key, first->key);
}

void vp_tally_sort(vp_tally *tally) {
    vp_map_free(&tally->places);
    if (tally->entries.count)
        qsort(tally->entries.items, tally->entries.count, sizeof(vp_tally_entry), compare_entries);
}

void vp_tally_free(vp_tally *tally) {
    vp_array_free(&tally->entries);
    vp_map_free(&tally->places);
}
