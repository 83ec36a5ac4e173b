/* The hottest line of each thread and process, and the order of their rows. */
#include "report/parts.h"

/* Empties a tally by row and frame, and gives the hottest frame of each row. */
static vp_id *hottest_frames(vp_summary *summary, vp_tally *tally, size_t rows) {
    vp_id *frames = vp_summary_alloc(summary, rows, sizeof *frames);
    uint64_t *most = vp_summary_alloc(summary, rows, sizeof *most);
    for (size_t i = 0; frames && most && i < tally->entries.count; i++) {
        vp_tally_entry entry = tally->entries.items[i];
        if (entry.amount > most[entry.key >> 32]) {
            most[entry.key >> 32] = entry.amount;
            frames[entry.key >> 32] = (vp_id)entry.key;
        }
    }
    free(most);
    vp_tally_free(tally);
    return frames;
}

/* Puts the rows in the order of `times`, and gives the new place of each. */
static uint32_t *reorder(vp_summary *summary, vp_tally *times, void *rows, size_t size) {
    size_t count = times->entries.count;
    uint32_t *places = vp_summary_alloc(summary, count, sizeof *places);
    vp_buffer sorted = {0};
    vp_tally_sort(times);
    for (uint32_t i = 0; places && i < count; i++) {
        places[times->entries.items[i].key] = i;
        vp_buffer_add(&sorted, (char *)rows + times->entries.items[i].key * size, size);
    }
    summary->failed |= sorted.failed;
    if (sorted.size && !summary->failed)
        memcpy(rows, sorted.bytes, sorted.size);
    vp_buffer_free(&sorted);
    vp_tally_free(times);
    return places;
}

static void sort_rows(vp_summary *summary) {
    vp_tally times = {&summary->failed};
    for (size_t i = 0; i < summary->processes.count; i++)
        vp_tally_add(&times, i, summary->processes.items[i].cpu_ns);
    uint32_t *places = reorder(summary, &times, summary->processes.items, sizeof(vp_process_row));
    for (size_t i = 0; places && i < summary->threads.count; i++) {
        vp_thread_row *row = &summary->threads.items[i];
        row->process_row = places[row->process_row];
        vp_tally_add(&times, i,
                     summary->options.wall ? row->life_ns - row->idle_ns
                                           : row->state_ns[VP_STATE_RUNNING]);
    }
    free(places);
    places = reorder(summary, &times, summary->threads.items, sizeof(vp_thread_row));
    for (size_t id = 1; places && id < summary->profile->threads.count; id++)
        summary->thread_rows[id] = places[summary->thread_rows[id]];
    free(places);
}

/* The keys are pairs: twice the thread's row, plus one if it was on a CPU; and the frame. */
static void add_up_frames(vp_summary *summary, vp_tally *times) {
    const vp_profile *profile = summary->profile;
    /* Unlike the stacks' facts, this fits the CPU's cache. */
    vp_id *frames = vp_summary_alloc(summary, profile->stacks.count, sizeof *frames);
    for (vp_id id = 1; frames && id < profile->stacks.count; id++) {
        vp_id owner = vp_owner_of_stack(summary, id);
        frames[id] = owner ? owner : vp_place_of_stack(summary, id);
    }
    for (size_t i = 0; frames && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        uint32_t row = summary->thread_rows[sample->thread];
        if (vp_in_view(sample, summary->options.wall))
            vp_tally_add(
                times,
                vp_pair(2 * row + (sample->state == VP_STATE_RUNNING), frames[sample->stack]),
                sample->weight_ns);
    }
    free(frames);
}

void vp_find_hot_threads(vp_summary *summary) {
    vp_tally times = {&summary->failed}, by_thread = {&summary->failed},
             by_process = {&summary->failed};
    if (summary->threads.count > 1)
        add_up_frames(summary, &times);
    for (size_t i = 0; i < times.entries.count; i++) {
        vp_tally_entry entry = times.entries.items[i];
        uint32_t row = (uint32_t)(entry.key >> 33);
        bool is_on_cpu = entry.key >> 32 & 1;
        vp_tally_add(&by_thread, vp_pair(row, (vp_id)entry.key), entry.amount);
        if (summary->processes.count > 1 && is_on_cpu)
            vp_tally_add(&by_process,
                         vp_pair(summary->threads.items[row].process_row, (vp_id)entry.key),
                         entry.amount);
    }
    vp_tally_free(&times);
    vp_id *frames = hottest_frames(summary, &by_thread, summary->threads.count);
    for (size_t i = 0; frames && i < summary->threads.count; i++)
        summary->threads.items[i].frame = frames[i];
    free(frames);
    frames = hottest_frames(summary, &by_process, summary->processes.count);
    for (size_t i = 0; frames && i < summary->processes.count; i++)
        summary->processes.items[i].frame = frames[i];
    free(frames);
    sort_rows(summary);
}
