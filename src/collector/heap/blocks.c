#include "collector/heap.h"

#include "base/text.h"
#include "collector/collector.h"
#include "collector/heap/mappings.h"
#include "platform/system.h"

typedef struct {
    vp_site *site;
    uint32_t module; /* that called malloc; otherwise 0 */
    uint32_t path;   /* of its holder, in `paths`; or 0 */
    uint64_t time_ns;
    vp_heap_amount weight, held;
} live_block;

struct vp_heap {
    vp_sites sites;
    vp_map blocks;                 /* by address */
    VP_ARRAY(uintptr_t) unsettled; /* blocks that may not yet count for their whole weight */
    VP_ARRAY(uintptr_t) torn_down; /* blocks that are freed only if the program goes on */
    uint64_t torn_down_ns;
    vp_anonymous_mappings mappings;
    vp_map reporting_modules; /* of the VMs that report their own blocks */
    vp_intern paths;
    uint64_t began_ns, frozen_ns;
    bool has_had_damage;
};

static live_block *block_at(const vp_heap *heap, uintptr_t address) {
    return (live_block *)(uintptr_t)vp_map_get(&heap->blocks, address);
}

/* By its place in the map; NULL if that is empty. */
static live_block *block_in(const vp_heap *heap, size_t place) {
    return (live_block *)(uintptr_t)heap->blocks.entries[place].value;
}

void vp_heap_open(vp_tracked_process *process) {
    vp_collector *collector = process->collector;
    process->heap = collector->flags & VMPROF_HEAP && process->target->has_recorder
                        ? calloc(1, sizeof *process->heap)
                        : NULL;
    if (process->heap) {
        process->heap->began_ns = process->output.start_ns + collector->stream.unix_offset_ns;
        process->heap->sites.random = vp_monotonic_ns();
    }
}

void vp_heap_free(vp_tracked_process *process) {
    vp_heap *heap = process->heap;
    if (!heap)
        return;
    for (size_t i = 0; i < heap->blocks.capacity; i++)
        free(block_in(heap, i));
    vp_map_free(&heap->blocks);
    vp_array_free(&heap->unsettled);
    vp_array_free(&heap->torn_down);
    vp_anonymous_release(&heap->mappings);
    vp_sites_free(&heap->sites);
    vp_map_free(&heap->reporting_modules);
    vp_intern_free(&heap->paths);
    free(heap);
}

/* ---- Blocks ---- */

/* A block that was sampled with a chance of its size over `interval` stands for that many bytes. */
static vp_heap_amount weigh(uint64_t size, uint64_t interval, uint64_t random) {
    uint64_t bytes = VP_MAX(size, interval);
    /* Whole KiB, so that the variances of small blocks are all alike and take little room. */
    uint64_t variance = bytes / 1024 * ((bytes - size + 1023) / 1024);
    return (vp_heap_amount){(int64_t)bytes, (int64_t)((bytes + random % size) / size),
                            (int64_t)variance};
}

static void release(vp_heap *heap, uintptr_t address, uint64_t time_ns) {
    live_block *block = (live_block *)(uintptr_t)vp_map_remove(&heap->blocks, address);
    if (!block)
        return;
    vp_sites_log(&heap->sites,
                 (vp_heap_event){time_ns, block->site, .held = vp_amount_negated(block->held)});
    block->site->references--;
    free(block);
}

static void finish_teardown(vp_heap *heap) {
    while (heap->torn_down.count)
        release(heap, heap->torn_down.items[--heap->torn_down.count], heap->torn_down_ns);
}

/* A sample from a site that churns weighs megabytes, and would make a peak out of one short-lived
 * object. So one that is alone there is held with the usual weight until it has lived a while. */
static void add_block(vp_heap *heap, vp_site *site, uint32_t module,
                      const vp_block_message *message) {
    /* The recorder has room for fewer. */
    enum { MOST_BLOCKS = 1 << 22 };
    uintptr_t address = (uintptr_t)message->address;
    uint64_t random = vp_sites_random(&heap->sites);
    release(heap, address, message->time_ns);
    live_block *block = heap->blocks.count < MOST_BLOCKS ? malloc(sizeof *block) : NULL;
    if (!block || !vp_map_put(&heap->blocks, address, (uintptr_t)block)) {
        free(block);
        heap->sites.dropped++;
        return;
    }
    *block = (live_block){
        site,
        module,
        0,
        message->time_ns,
        weigh(message->size, message->interval, random),
        weigh(message->size, site->references ? message->interval : VP_HEAP_INTERVAL, random)};
    site->references++;
    if (block->held.bytes != block->weight.bytes)
        (void)vp_array_push(&heap->unsettled, address);
    vp_sites_log(&heap->sites, (vp_heap_event){message->time_ns, site, block->weight, block->held});
}

static void settle(vp_heap *heap, uint64_t time_ns) {
    const uint64_t long_life_ns = 100 * VP_MILLISECOND;
    vp_map waiting = {0};
    size_t kept = 0;
    for (size_t i = 0; i < heap->unsettled.count; i++) {
        uintptr_t address = heap->unsettled.items[i];
        live_block *block = block_at(heap, address);
        if (!block || block->held.bytes == block->weight.bytes || vp_map_get(&waiting, address))
            continue;
        if (block->time_ns + long_life_ns > time_ns) {
            heap->unsettled.items[kept++] = address;
            vp_map_put(&waiting, address, true);
            continue;
        }
        vp_heap_amount rest = vp_amount_sum(block->weight, vp_amount_negated(block->held));
        vp_sites_log(&heap->sites, (vp_heap_event){time_ns, block->site, .held = rest});
        block->held = block->weight;
    }
    heap->unsettled.count = kept;
    vp_map_free(&waiting);
}

/* Takes back the blocks and mappings of one module, or with VP_EVERY_MODULE all of them. */
static void withdraw(vp_heap *heap, uint32_t module, uint64_t time_ns) {
    VP_ARRAY(uintptr_t) addresses = {0};
    vp_anonymous_withdraw(&heap->mappings, &heap->sites, module, time_ns);
    for (size_t i = 0; i < heap->blocks.capacity; i++) {
        const live_block *block = block_in(heap, i);
        if (block && (module == VP_EVERY_MODULE || block->module == module))
            (void)vp_array_push(&addresses, (uintptr_t)heap->blocks.entries[i].key);
    }
    for (size_t i = 0; i < addresses.count; i++)
        release(heap, addresses.items[i], time_ns);
    vp_array_free(&addresses);
}

/* What a VM takes from malloc and mmap is where the blocks that it reports live. */
static void note_reporting_module(vp_heap *heap, uint32_t module, uint64_t time_ns) {
    if (module && !vp_map_get(&heap->reporting_modules, module) &&
        vp_map_put(&heap->reporting_modules, module, true))
        withdraw(heap, module, time_ns);
}

/* C++ and Rust reach malloc through a function that tells nothing of who allocates. */
static bool is_allocator(vp_target *target, vp_raw_frame frame) {
    static const char *const PREFIXES[] = {"_Znwm", "_Znam", "__rust_alloc", "__rust_realloc",
                                           "__rdl_"};
    if (vp_raw_kind_of(frame) != VP_RAW_NATIVE || !vp_raw_owner(frame))
        return false;
    const char *name =
        target->methods->symbol(target, (vp_place){vp_raw_owner(frame), (uint32_t)frame}).name;
    for (size_t i = 0; name && i < VP_COUNT(PREFIXES); i++)
        if (vp_starts_with(name, PREFIXES[i]))
            return true;
    return false;
}

void vp_heap_allocate(vp_tracked_process *process, vp_tracked_thread *thread,
                      const vp_block_message *block) {
    vp_heap *heap = process->heap;
    if (!heap || heap->frozen_ns)
        return;
    finish_teardown(heap);
    vp_raw_place place = {thread, block->frames, block->depth, block->labels};
    uint32_t module = block->module;
    while (block->kind == VP_BLOCK_MALLOC && place.depth > 1 &&
           is_allocator(process->target, place.frames[place.depth - 1])) {
        vp_raw_frame caller = place.frames[--place.depth - 1];
        module = vp_raw_kind_of(caller) == VP_RAW_NATIVE ? vp_raw_owner(caller) : module;
    }
    vp_allocator allocator = block->kind >= VP_BLOCK_MAPPING  ? VP_ALLOCATOR_MMAP
                             : block->kind == VP_BLOCK_MALLOC ? VP_ALLOCATOR_MALLOC
                                                              : VP_ALLOCATOR_VM;
    if (block->kind == VP_BLOCK_REPORTED)
        note_reporting_module(heap, module, block->time_ns);
    if (allocator != VP_ALLOCATOR_VM && vp_map_get(&heap->reporting_modules, module))
        return;
    vp_site *site = vp_site_at(&heap->sites, process, place, allocator);
    if (!site) {
        heap->sites.dropped++;
    } else if (allocator == VP_ALLOCATOR_MMAP) {
        vp_anonymous_add(&heap->mappings, &heap->sites, site, module, block);
        vp_anonymous_note_user(&heap->mappings, &heap->sites, process, place);
    } else {
        add_block(heap, site, allocator == VP_ALLOCATOR_MALLOC ? module : 0, block);
    }
}

void vp_heap_receive(vp_tracked_process *process, vp_message_kind kind,
                     const vp_heap_event_message *event) {
    vp_heap *heap = process->heap;
    if (!heap || heap->frozen_ns)
        return;
    if (kind == VP_MESSAGE_FREE) {
        /* What realloc() has freed is sent afterwards, when its address may be another block's. */
        const live_block *block = block_at(heap, (uintptr_t)event->address);
        if (block && block->time_ns <= event->time_ns)
            release(heap, (uintptr_t)event->address, event->time_ns);
    } else if (kind == VP_MESSAGE_TEARDOWN) {
        if (heap->torn_down.count < heap->blocks.count)
            (void)vp_array_push(&heap->torn_down, (uintptr_t)event->address);
        heap->torn_down_ns = event->time_ns;
    } else if (kind == VP_MESSAGE_UNMAP) {
        vp_anonymous_unmap(&heap->mappings, &heap->sites, event);
    } else {
        vp_anonymous_poll(&heap->mappings, &heap->sites, process, event->time_ns, true);
        if (!process->has_ended)
            vp_stream_memory(process, true);
        heap->frozen_ns = event->time_ns;
    }
}

void vp_heap_note_sample(vp_tracked_process *process, vp_tracked_thread *thread,
                         const vp_sample_message *sample) {
    vp_heap *heap = process->heap;
    vp_raw_place place = {thread, sample->frames, (uint32_t)sample->depth, sample->labels};
    if (heap && !heap->frozen_ns)
        vp_anonymous_note_user(&heap->mappings, &heap->sites, process, place);
}

/* ---- Holders ---- */

void vp_heap_hold(vp_tracked_process *process, uintptr_t address, const char *path) {
    live_block *block = process->heap ? block_at(process->heap, address) : NULL;
    if (block && !block->path)
        block->path = vp_intern_add(&process->heap->paths, path, strnlen(path, VP_MAX_NAME - 1));
}

static void write_holders(vp_heap *heap, vp_sink *sink) {
    VP_ARRAY(vp_heap_holder) holders = {0};
    vp_map places = {0};
    for (size_t i = 0; i < heap->blocks.capacity; i++) {
        const live_block *block = block_in(heap, i);
        if (!block || !block->path)
            continue;
        const vp_heap_change *site = &block->site->change;
        uint64_t key = vp_hash((uintptr_t)block->site) + block->path;
        vp_heap_holder holder = {site->thread, site->stack, site->labels,
                                 (uint64_t)block->held.bytes,
                                 vp_intern_get(&heap->paths, block->path)->bytes};
        size_t place = vp_map_get(&places, key);
        if (place && place <= holders.count)
            holders.items[place - 1].bytes += holder.bytes;
        else if (vp_array_push(&holders, holder))
            vp_map_put(&places, key, holders.count);
    }
    for (size_t i = 0; i < holders.count; i++)
        sink->methods->heap_holder(sink, &holders.items[i]);
    vp_array_free(&holders);
    vp_map_free(&places);
    for (size_t i = 0; i < heap->blocks.capacity; i++)
        if (block_in(heap, i))
            block_in(heap, i)->path = 0;
}

/* ---- Passes ---- */

void vp_heap_pass(vp_tracked_process *process, vp_pass_kind kind) {
    /* Bounds the memory that a burst takes. */
    enum { MOST_EVENTS = 1 << 16 };
    vp_heap *heap = process->heap;
    if (!heap)
        return;
    heap->has_had_damage |= process->reader.is_damaged;
    uint64_t time_ns = heap->frozen_ns      ? heap->frozen_ns
                       : process->has_ended ? vp_process_end_ns(process)
                                            : vp_monotonic_ns();
    if (!heap->frozen_ns)
        vp_anonymous_poll(&heap->mappings, &heap->sites, process, time_ns, kind == VP_PASS_LAST);
    if (kind == VP_PASS_ACTIVE && heap->sites.events.count < MOST_EVENTS)
        return;
    if (time_ns > heap->torn_down_ns + VP_SECOND && !heap->frozen_ns)
        finish_teardown(heap);
    /* A program that makes way for another leaks nothing. */
    if (kind == VP_PASS_LAST &&
        atomic_load(&process->target->shared.header->ending) == VP_ENDING_EXEC)
        withdraw(heap, VP_EVERY_MODULE, time_ns);
    settle(heap, time_ns);
    vp_sites_write(&heap->sites, process);
    if (kind == VP_PASS_LAST)
        write_holders(heap, process->collector->stream.sink);
}

bool vp_heap_is_frozen(const vp_tracked_process *process) {
    return process->heap && process->heap->frozen_ns;
}

void vp_heap_restart(vp_tracked_process *process) {
    if (process->heap)
        vp_sites_restart(&process->heap->sites, process);
}

vp_heap_status vp_heap_status_of(const vp_tracked_process *process) {
    const vp_heap *heap = process->heap;
    const vp_shared_header *header = process->target->shared.header;
    if (!heap)
        return (vp_heap_status){0};
    /* A damaged ring may have lost either kind of message. */
    uint64_t unknown = heap->sites.dropped + heap->has_had_damage;
    return (vp_heap_status){VP_HEAP_INTERVAL, heap->began_ns,
                            atomic_load(&header->heap.resident_bytes),
                            atomic_load(&header->heap.dropped_blocks) + unknown,
                            atomic_load(&header->heap.dropped_frees) + unknown};
}
