/* The heap by line, and what holds it. */
#include "report/heap.h"

#include "profile/filter.h"
#include "profile/variance.h"

uint64_t vp_heap_margin(vp_heap_amount amount) {
    return (uint64_t)vp_margin_of(VP_MAX(vp_heap_variance(amount), 0));
}

/* Containers and strings allocate for their callers. */
static bool allocates_for_others(const vp_profile *profile, vp_id frame) {
    static const char *const libraries[] = {"libc.so", "libc-", "libstdc++", "libc++", "ld-"};
    static const char *const names[] = {"std::",       "__gnu_cxx::", "operator new",
                                        "alloc::",     "<alloc::",    "core::",
                                        "hashbrown::", "__rust_",     "__rdl_"};
    const vp_function *function = vp_frame_function(profile, frame);
    const char *module = vp_base_name(profile->modules.items[function->module].path);
    bool found = strstr(function->file, "/include/c++/");
    for (size_t i = 0; i < VP_COUNT(libraries); i++)
        found |= vp_starts_with(module, libraries[i]);
    for (size_t i = 0; i < VP_COUNT(names); i++)
        found |= vp_starts_with(function->name, names[i]);
    return found;
}

void vp_find_native_owners(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    for (size_t i = 0; i < profile->heap_changes.count; i++)
        if (summary->stacks[profile->heap_changes.items[i].stack].vm)
            return;
    for (vp_id id = 1; id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        vp_id caller = summary->stacks[stack.parent].owner;
        vp_id owner = caller && allocates_for_others(profile, stack.frame) ? caller : id;
        summary->stacks[id].owner = owner;
        summary->stacks[id].owner_frame = summary->same_line[profile->stacks.items[owner].frame];
    }
}

static void find_lines(vp_summary *summary) {
    vp_heap_summary *heap = summary->heap;
    const vp_heap_site *sites = heap->sums.sites.items;
    for (size_t i = 0; i < heap->sums.sites.count; i++) {
        vp_heap_line *line = &heap->lines[vp_owner_of_stack(summary, sites[i].stack)];
        if (vp_owner_imports(summary, sites[i].stack))
            line->import_bytes += (double)sites[i].in[VP_VIEW_ALLOCATED].bytes;
        for (vp_heap_view view = 0; view < VP_HEAP_VIEWS; view++)
            vp_add_heap_amount(&line->in[view], sites[i].in[view], 1);
    }
    for (size_t i = 0; i < heap->sums.steps.count; i++) {
        const vp_heap_step *step = &heap->sums.steps.items[i];
        heap->lines[vp_owner_of_stack(summary, sites[step->site].stack)].byte_seconds +=
            (double)step->held.bytes * ((double)heap->end_ns - (double)step->time_ns) / 1e9;
    }
}

static void find_holders(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_tally bytes = {&summary->failed}, first_with_path = {&summary->failed};
    for (uint32_t i = 0; i < profile->heap_holders.count; i++) {
        const vp_heap_holder *holder = &profile->heap_holders.items[i];
        if (!summary->heap->sums.processes[profile->threads.items[holder->thread].process].is_live)
            continue;
        if (!vp_tally_get(&first_with_path, (uintptr_t)holder->path))
            vp_tally_add(&first_with_path, (uintptr_t)holder->path, i + 1);
        uint32_t first = (uint32_t)vp_tally_get(&first_with_path, (uintptr_t)holder->path);
        vp_tally_add(&bytes, vp_pair(vp_owner_of_stack(summary, holder->stack), first),
                     holder->bytes);
    }
    vp_tally_sort(&bytes);
    for (size_t i = 0; i < bytes.entries.count && !summary->failed; i++) {
        vp_tally_entry entry = bytes.entries.items[i];
        vp_summary_push(summary, &summary->heap->holders,
                        (vp_line_holder){entry.key >> 32,
                                         profile->heap_holders.items[(uint32_t)entry.key - 1].path,
                                         entry.amount});
    }
    vp_tally_free(&bytes);
    vp_tally_free(&first_with_path);
}

/* Under a call from a VM, native code ends in layers of allocators, which say nothing. */
static void trim_path(vp_summary *summary) {
    for (size_t i = summary->path.count; i--;)
        if (vp_is_vm_function(
                &summary->profile->functions.items[summary->path.items[i].function])) {
            summary->path.count = VP_MIN(summary->path.count, i + 2);
            return;
        }
}

void vp_find_heap(vp_summary *summary) {
    vp_heap_summary *heap = summary->heap = vp_summary_alloc(summary, 0, sizeof *heap);
    if (!heap)
        return;
    heap->lines = vp_summary_alloc(summary, summary->profile->frames.count, sizeof *heap->lines);
    summary->failed |= !vp_sum_heap(summary->profile, &heap->sums);
    if (summary->failed)
        return;
    vp_profile_span(summary->profile, &heap->start_ns, &heap->end_ns);
    trim_path(summary);
    find_lines(summary);
    find_holders(summary);
    vp_find_leaks(summary);
    vp_find_residence(summary);
}

void vp_summarise_peak(vp_summary *summary) {
    if (!vp_has_heap(summary->profile))
        return;
    vp_heap_summary *heap = summary->heap = vp_summary_alloc(summary, 0, sizeof *heap);
    if (heap && vp_heap_samples(summary->profile, VP_VIEW_PEAK, &heap->peak_samples))
        heap->peak = vp_summarise(
            &heap->peak_samples, (vp_summary_options){.omit_source = summary->options.omit_source});
    summary->failed |= !heap || !heap->peak;
}

void vp_heap_summary_free(vp_heap_summary *heap) {
    if (!heap)
        return;
    vp_summary_free(heap->peak);
    vp_heap_samples_free(&heap->peak_samples);
    vp_heap_sums_free(&heap->sums);
    vp_array_free(&heap->leaks);
    vp_array_free(&heap->holders);
    free(heap->lines);
    free(heap);
}
