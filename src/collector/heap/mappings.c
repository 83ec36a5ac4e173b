#include "collector/heap/mappings.h"

#include "collector/collector.h"
#include "platform/page_map.h"
#include "platform/system.h"

/* ---- Charges ---- */

static void log_change(vp_sites *sites, const vp_anonymous_mapping *mapping, vp_site *site,
                       int64_t bytes, int64_t blocks, uint64_t time_ns) {
    /* Each byte of a mapping that was chosen by chance is as uncertain as the whole. */
    double uncertain_kib = (double)(mapping->end - mapping->start) / 1024 * (mapping->scale - 1);
    vp_heap_amount amount = {bytes, blocks, (int64_t)((double)bytes / 1024 * uncertain_kib)};
    vp_sites_log(sites,
                 (vp_heap_event){time_ns, site, bytes > 0 ? amount : (vp_heap_amount){0}, amount});
}

/* What was charged last is given back first. Each charge counts as a block. */
static void set_resident(vp_sites *sites, vp_anonymous_mapping *mapping, uint64_t resident_bytes,
                         vp_site *user, uint64_t time_ns) {
    int64_t bytes = (int64_t)((double)resident_bytes * mapping->scale);
    int64_t blocks = (int64_t)(mapping->scale + 0.5);
    while (mapping->bytes > bytes) {
        vp_charge_to_site *last = &mapping->charges.items[mapping->charges.count - 1];
        int64_t freed = VP_MIN(last->bytes, mapping->bytes - bytes);
        mapping->bytes -= freed;
        last->bytes -= freed;
        log_change(sites, mapping, last->site, -freed, last->bytes ? 0 : -blocks, time_ns);
        last->site->references -= !last->bytes;
        mapping->charges.count -= !last->bytes;
    }
    size_t count = mapping->charges.count;
    bool is_new = !count || mapping->charges.items[count - 1].site != user;
    if (mapping->bytes == bytes ||
        (is_new && !vp_array_push(&mapping->charges, (vp_charge_to_site){user})))
        return;
    user->references += is_new;
    mapping->charges.items[mapping->charges.count - 1].bytes += bytes - mapping->bytes;
    log_change(sites, mapping, user, bytes - mapping->bytes, is_new ? blocks : 0, time_ns);
    mapping->bytes = bytes;
}

/* ---- Who uses a pool. Whoever mapped it merely happened to need the first of its pages. ---- */

static vp_pool_user *user_in(vp_anonymous_mappings *self, uint32_t module) {
    for (size_t i = 0; i < self->users.count; i++)
        if (self->users.items[i].module == module)
            return &self->users.items[i];
    return NULL;
}

static void set_user(vp_pool_user *user, vp_pool_user next) {
    next.site->references++;
    if (user->site)
        user->site->references--;
    *user = next;
}

/* While a library's own threads work, the line that called it tells more than their stacks do. */
void vp_anonymous_note_user(vp_anonymous_mappings *self, vp_sites *sites,
                            vp_tracked_process *process, vp_raw_place place) {
    bool has_vm_frames = false;
    for (uint32_t i = 0; self->users.count && i < place.depth; i++) {
        vp_raw_frame frame = place.frames[i];
        has_vm_frames |= vp_raw_kind_of(frame) == VP_RAW_VM;
        vp_pool_user *user =
            vp_raw_kind_of(frame) == VP_RAW_NATIVE ? user_in(self, vp_raw_owner(frame)) : NULL;
        if (!user)
            continue;
        /* The stack ends where the library was entered, so that its growth adds up in one place. */
        place.depth = i + 1;
        vp_site *site = has_vm_frames || !user->has_vm_frames
                            ? vp_site_at(sites, process, place, VP_ALLOCATOR_MMAP)
                            : NULL;
        if (site)
            set_user(user, (vp_pool_user){user->module, site, has_vm_frames});
        return;
    }
}

static vp_site *site_to_charge(vp_anonymous_mappings *self, const vp_anonymous_mapping *mapping) {
    const vp_pool_user *user = mapping->is_pool ? user_in(self, mapping->module) : NULL;
    return user && user->site ? user->site : mapping->site;
}

/* ---- The list ---- */

static size_t first_ending_after(const vp_anonymous_mappings *self, uintptr_t address) {
    size_t low = 0, high = self->all.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (self->all.items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert(vp_anonymous_mappings *self, size_t place, vp_anonymous_mapping mapping) {
    /* The kernel's usual limit is a sixteenth of this. */
    enum { MOST_MAPPINGS = 1 << 20 };
    if (self->all.count >= MOST_MAPPINGS || !vp_array_reserve(&self->all, self->all.count + 1))
        return;
    vp_anonymous_mapping *at = &self->all.items[place];
    memmove(at + 1, at, (self->all.count++ - place) * sizeof *at);
    *at = mapping;
    mapping.site->references++;
    self->have_changed = true;
}

static void drop(vp_anonymous_mappings *self, vp_sites *sites, size_t place, uint64_t time_ns) {
    vp_anonymous_mapping *at = &self->all.items[place];
    set_resident(sites, at, 0, at->site, time_ns);
    at->site->references--;
    vp_array_free(&at->charges);
    memmove(at, at + 1, (--self->all.count - place) * sizeof *at);
}

/* What is left of a mapping keeps its charges until the next poll, as far as they fit. */
static void cut_out(vp_anonymous_mappings *self, vp_sites *sites, uintptr_t start, uintptr_t end,
                    uint64_t time_ns) {
    for (size_t i = first_ending_after(self, start);
         i < self->all.count && self->all.items[i].start < end;) {
        vp_anonymous_mapping *mapping = &self->all.items[i];
        vp_anonymous_mapping tail = {
            end, mapping->end, mapping->site, mapping->module, mapping->is_pool, mapping->scale};
        bool has_head = mapping->start<start, has_tail = mapping->end> end;
        if (!has_head && !has_tail) {
            drop(self, sites, i, time_ns);
            continue;
        }
        *(has_head ? &mapping->end : &mapping->start) = has_head ? start : end;
        if ((double)mapping->bytes > (double)(mapping->end - mapping->start) * mapping->scale)
            set_resident(sites, mapping, mapping->end - mapping->start, mapping->site, time_ns);
        self->have_changed = true;
        if (has_head && has_tail)
            insert(self, i + 1, tail);
        i++;
    }
}

static uintptr_t end_of(uint64_t start, uint64_t size) {
    return (uintptr_t)(start + size + VP_PAGE - 1) / VP_PAGE * VP_PAGE;
}

void vp_anonymous_add(vp_anonymous_mappings *self, vp_sites *sites, vp_site *site, uint32_t module,
                      const vp_block_message *block) {
    uintptr_t start = (uintptr_t)block->address, end = end_of(start, block->size);
    size_t place = first_ending_after(self, start);
    /* An allocator maps over a part of its pool to commit it, or to give its pages back. */
    if (block->kind == VP_BLOCK_FIXED_MAPPING && place < self->all.count &&
        self->all.items[place].start < end)
        return;
    cut_out(self, sites, start, end, block->time_ns);
    bool is_pool = block->kind == VP_BLOCK_POOL;
    double scale = VP_MAX((double)block->interval / (double)block->size, 1.0);
    insert(self, first_ending_after(self, start),
           (vp_anonymous_mapping){start, end, site, module, is_pool, scale});
    if (is_pool && module && !user_in(self, module))
        (void)vp_array_push(&self->users, (vp_pool_user){module});
}

void vp_anonymous_unmap(vp_anonymous_mappings *self, vp_sites *sites,
                        const vp_heap_event_message *event) {
    uintptr_t start = (uintptr_t)event->address, end = end_of(start, event->size);
    size_t place = first_ending_after(self, start);
    vp_anonymous_mapping *mapping = place < self->all.count ? &self->all.items[place] : NULL;
    if (mapping && mapping->start == start && mapping->end == end && event->resident_bytes)
        set_resident(sites, mapping, VP_MIN(event->resident_bytes, end - start),
                     site_to_charge(self, mapping), event->time_ns);
    cut_out(self, sites, start, end, event->time_ns);
}

void vp_anonymous_withdraw(vp_anonymous_mappings *self, vp_sites *sites, uint32_t module,
                           uint64_t time_ns) {
    for (size_t i = self->all.count; i--;)
        if (module == VP_EVERY_MODULE || self->all.items[i].module == module)
            drop(self, sites, i, time_ns);
}

/* ---- Polling ---- */

void vp_anonymous_poll(vp_anonymous_mappings *self, vp_sites *sites, vp_tracked_process *process,
                       uint64_t time_ns, bool last) {
    enum { BUDGET = 100, NOISE = 1 << 20 };
    vp_target *target = process->target;
    uint64_t start_ns = vp_monotonic_ns();
    if (!self->all.count || process->has_ended || (!last && start_ns < self->due_ns))
        return;
    uint64_t resident_bytes = target->methods->resident_bytes(target);
    if (!last && !self->have_changed &&
        llabs((int64_t)(resident_bytes - self->resident_bytes)) < NOISE)
        return;
    uint64_t start_cpu_ns = vp_thread_cpu_ns(vp_thread_id());
    int page_map = target->methods->open_page_map(target);
    if (page_map < 0 && resident_bytes && !target->methods->has_ended(target))
        vp_stream_caveat(process, "Anonymous mappings are missing from the heap, since the "
                                  "process's pagemap in /proc cannot be read.");
    if (page_map < 0)
        return;
    size_t events = sites->events.count;
    /* Thousands of huge reservations take seconds to read, so the rest waits for the next poll. */
    uint64_t stop_ns = start_ns + (last ? 500 : 20) * VP_MILLISECOND;
    size_t left = self->all.count;
    for (; left && vp_monotonic_ns() < stop_ns; left--) {
        vp_anonymous_mapping *mapping = &self->all.items[self->next_polled++ % self->all.count];
        uint64_t bytes;
        if (vp_page_map_count(page_map, mapping->start, mapping->end, &bytes))
            set_resident(sites, mapping, bytes, site_to_charge(self, mapping), time_ns);
    }
    vp_page_map_close(page_map);
    if (sites->events.count > events || self->have_changed)
        process->collector->mappings_until_ns = start_ns + 5 * VP_SECOND;
    self->have_changed = left;
    self->resident_bytes = resident_bytes;
    self->due_ns = start_ns + BUDGET * (vp_thread_cpu_ns(vp_thread_id()) - start_cpu_ns);
}

void vp_anonymous_release(vp_anonymous_mappings *self) {
    for (size_t i = 0; i < self->all.count; i++)
        vp_array_free(&self->all.items[i].charges);
    vp_array_free(&self->all);
    vp_array_free(&self->users);
}
