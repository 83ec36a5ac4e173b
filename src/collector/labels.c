/* From a process's numbers for its sets of labels to the sink's. */
#include "recorder/labels.h"

#include "collector/collector.h"

enum { LARGEST_SET = 2 * VP_MAX_LABELS * VP_MAX_NAME };

void vp_stream_define_labels(vp_tracked_process *process, vmprof_labels labels, const char *set,
                             size_t size) {
    if (labels >= VP_LABEL_TABLE_SIZE || vp_map_get(&process->announced_labels, labels))
        return;
    uint32_t number = vp_intern_add(&process->label_sets, set, size);
    if (number)
        vp_map_put(&process->announced_labels, labels, number);
}

static bool copy(vp_tracked_process *process, uintptr_t address, void *into, size_t size) {
    vp_memory_source *source = process->target->source;
    return source ? source->copy(source, into, address, size) : vp_memory_copy(into, address, size);
}

/* Handlers announce the sets that they meet. One that only the collector has met is read here. */
static void read_set(vp_tracked_process *process, vmprof_labels labels) {
    uintptr_t table = process->target->label_table, sets, set;
    size_t size;
    if (!table || !copy(process, table + offsetof(vp_label_table, sets), &sets, sizeof sets) ||
        !copy(process, sets + labels * sizeof set, &set, sizeof set) ||
        !copy(process, set + offsetof(vp_interned, size), &size, sizeof size) || size > LARGEST_SET)
        return;
    char *bytes = malloc(size + 1);
    if (bytes && copy(process, set + offsetof(vp_interned, bytes), bytes, size))
        vp_stream_define_labels(process, labels, bytes, size);
    free(bytes);
}

/* NULL for the empty set, and for one that cannot be read. */
static const vp_interned *set_of(vp_tracked_process *process, vmprof_labels labels) {
    if (labels && !vp_map_get(&process->announced_labels, labels))
        read_set(process, labels);
    uint32_t number = (uint32_t)vp_map_get(&process->announced_labels, labels);
    return number ? vp_intern_get(&process->label_sets, number) : NULL;
}

static vp_id define_set(vp_stream *stream, const char *bytes, size_t size) {
    vp_label pairs[VP_MAX_LABELS];
    vp_label_set set = {pairs, vp_labels_unpack(bytes, size, pairs)};
    /* As with frames, starting again keeps memory flat however many processes come and go. */
    if (vp_intern_count(&stream->label_sets) >= VP_TABLE_LIMIT) {
        stream->label_sets_before += vp_intern_count(&stream->label_sets);
        vp_intern_free(&stream->label_sets);
    }
    uint32_t count = vp_intern_count(&stream->label_sets);
    uint32_t number = set.count ? vp_intern_add(&stream->label_sets, bytes, size) : 0;
    if (number > count)
        stream->sink->methods->label_set(stream->sink, &set);
    return number ? stream->label_sets_before + number : 0;
}

vp_id vp_stream_labels(vp_tracked_process *process, vmprof_labels labels, const vp_label *added) {
    vp_id id = added ? 0 : (vp_id)vp_map_get(&process->output.label_sets, labels);
    if (id || (!labels && !added))
        return id;
    vp_stream *stream = &process->collector->stream;
    const vp_interned *set = set_of(process, labels);
    const char *bytes = set ? set->bytes : "";
    size_t size = set ? set->size : 0;
    if (!added) {
        id = define_set(stream, bytes, size);
        if (id)
            vp_map_put(&process->output.label_sets, labels, id);
        return id;
    }
    vp_buffer longer = {0};
    bool fits =
        vp_labels_pack_with(&longer, bytes, size, *added) <= VP_MAX_LABELS && !longer.failed;
    id = fits ? define_set(stream, (const char *)longer.bytes, longer.size)
              : define_set(stream, bytes, size);
    vp_buffer_free(&longer);
    return id;
}
