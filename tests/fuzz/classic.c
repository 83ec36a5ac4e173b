/* A libFuzzer entry point. The input is a classic file, which is read whole and in pieces. */
#include "formats/classic/show.h"

/* How many inputs had a call tree. */
size_t classic_trees_found;

static bool discard(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    (void)output, (void)bytes, (void)size, (void)error;
    return true;
}

static void show_everything(const vp_classic_file *file, const vp_classic_tree *tree) {
    const char **names = (const char **)malloc(tree->values.values.count * sizeof *names);
    for (uint32_t i = 0; i < tree->values.values.count; i++)
        names[i] = vp_classic_text(file, i % (vp_intern_count(&file->texts) + 1));
    vp_show show = {tree, 0, names, VP_SHOW_HTML, 0, &(vp_output){discard}};
    vp_classic_hit_list hits = {0};
    vp_error error;
    if (!vp_show_tree(&show, 1000, 2, &error) || !vp_show_flat(&show, false, true, &error) ||
        !vp_classic_line_hits(tree, 0, &hits))
        abort();
    vp_array_free(&hits);
    free((void *)names);
    classic_trees_found++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    vp_classic_file file;
    vp_classic_init(&file);
    for (size_t at = 0, piece = 1 + size % 61; at < size; at += piece)
        vp_classic_feed(&file, data + at, VP_MIN(piece, size - at));
    bool accepted = vp_classic_finish(&file);

    vp_error error;
    vp_profile *profile = vp_profile_new();
    vp_sink *sink = vp_profile_sink(profile);
    if (vp_classic_read(data, size, sink, &error) != accepted ||
        !sink->methods->close(sink, &error) ||
        (accepted && profile->samples.count != file.samples.count))
        abort();
    vp_profile_free(profile);

    vp_classic_tree tree = {0};
    vp_classic_totals totals = {0};
    if (!vp_classic_build_tree(&file, &tree) || !vp_classic_count(&file, NULL, &totals))
        abort();
    if (tree.nodes.count)
        show_everything(&file, &tree);
    vp_classic_totals_free(&totals);
    vp_classic_tree_free(&tree);
    vp_classic_free(&file);
    return 0;
}
