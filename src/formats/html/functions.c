/* The page's functions, and their files with the source text. */
#include "formats/html/page.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "formats/export.h"
#include "profile/origin.h"
#include "profile/source.h"

/* These must match `Kind` in viewer/data.js. */
typedef enum { OWN, LIBRARY, NATIVE, JIT, MARKER, WAITING } category;

/* Bytes of source text. Libraries stop early, to leave room for the user's own code. */
enum { LIBRARY_SOURCE_LIMIT = 8 << 20, SOURCE_LIMIT = 32 << 20 };

static const char *const state_names[VP_STATES] = {
    VP_NO_STACK,      "[ready, no CPU]", "[GIL wait]", "[lock wait]",
    "[sleep or I/O]", "[awaiting]",      "[stopped]",
};

typedef struct {
    const vp_profile *profile;
    const vp_function *function;
    vp_origin origin;
} entry;

typedef struct {
    const vp_html_page *page;
    vp_intern known; /* a path and a hash: one path may have held two texts */
    vp_json json;
    vp_buffer scratch;
    size_t source_size;
} file_list;

static category category_of(entry of) {
    const vp_function *function = of.function;
    if (vp_is_vm_function(function))
        return of.origin == VP_ORIGIN_USER ? OWN : LIBRARY;
    if (!strcmp(function->kind, VP_KIND_NATIVE))
        return NATIVE;
    return strcmp(function->kind, VP_KIND_JIT) ? MARKER : JIT;
}

/* Reads the function's source into `scratch`, or says why not. */
static const char *read_source(file_list *files, entry of) {
    const vp_function *function = of.function;
    bool is_own = category_of(of) == OWN;
    size_t limit = is_own ? SOURCE_LIMIT : LIBRARY_SOURCE_LIMIT;
    if (files->page->omit_source || (files->page->omit_library_source && !is_own))
        return "it was left out when this page was made";
    if (!function->source_hash)
        return "the profile has no checksum of this file, so its text cannot be vouched for";
    if (files->source_size > limit)
        return "this page holds too much source already";
    files->scratch.size = 0;
    if (!vp_source_read(function->file, function->source_hash, &files->scratch))
        return "the file has changed or gone since it was recorded";
    files->source_size += files->scratch.size;
    return NULL;
}

static void begin_file(vp_json *json, const char *path, const char *language) {
    vp_json_begin_object(json, NULL);
    vp_json_string(json, "path", path);
    vp_json_string(json, "shortPath", vp_short_path(path));
    vp_json_string(json, "language", language);
}

/* The number of the function's file, which is added if it is new; 0 if it has none. */
static uint32_t add_file(file_list *files, entry of) {
    const vp_function *function = of.function;
    const char *path = vp_export_file(of.profile, function);
    if (!*path)
        return 0;
    files->scratch.size = 0;
    vp_buffer_printf(&files->scratch, "%" PRIx64 " %s", function->source_hash, path);
    uint32_t count = vp_intern_count(&files->known);
    uint32_t number = vp_intern_add(&files->known, files->scratch.bytes, files->scratch.size);
    files->json.text.failed |= !number;
    if (number <= count)
        return number;
    begin_file(&files->json, path, vp_is_vm_function(function) ? function->kind : "");
    const char *missing = read_source(files, of);
    vp_json_string(&files->json, missing ? "missing" : "text",
                   missing ? missing : vp_buffer_text(&files->scratch));
    vp_json_end_object(&files->json);
    return number;
}

typedef struct {
    const char *name;
    category kind;
    uint32_t file, line, state;
    bool installed;
} listed_function;

static void add_function(vp_json *json, listed_function function) {
    vp_json_begin_object(json, NULL);
    vp_json_string(json, "name", function.name);
    vp_json_unsigned(json, "kind", function.kind);
    vp_json_unsigned(json, "file", function.file);
    vp_json_unsigned(json, "line", function.line);
    vp_json_unsigned(json, "state", function.state);
    vp_json_bool(json, "installed", function.installed);
    vp_json_end_object(json);
}

static listed_function list_function(file_list *files, entry of) {
    const vp_function *function = of.function;
    const char *module = of.profile->modules.items[function->module].path;
    return (listed_function){
        vp_export_name(function), category_of(of), add_file(files, of), function->line,
        .installed = vp_is_vm_function(function) ? vp_origin_of(function) != VP_ORIGIN_USER
                                                 : vp_is_installed_module(module)};
}

bool vp_html_add_functions(const vp_html_page *page, const bool *sampled, vp_json *json) {
    size_t count = VP_HTML_MADE_UP - 1 + page->function_count;
    entry *entries = calloc(count, sizeof *entries);
    if (!entries)
        return false;
    /* A function that both sides have is shown where it is now. */
    for (size_t run = 0; run < page->profile_count; run++) {
        const vp_profile *profile = page->profiles[run];
        uint8_t *origins = vp_origins_of(profile);
        json->text.failed |= !origins;
        for (vp_id id = 1; origins && id < profile->functions.count; id++)
            entries[vp_html_function(page, run, id)] =
                (entry){profile, &profile->functions.items[id], origins[id]};
        free(origins);
    }

    file_list files = {.page = page};
    begin_file(&files.json, "", "");
    vp_json_end_object(&files.json);
    vp_json_begin_array(json, "functions");
    add_function(json, (listed_function){"All", MARKER});
    for (unsigned state = 0; state < VP_STATES; state++)
        add_function(
            json, (listed_function){state_names[state], state ? WAITING : MARKER, .state = state});
    for (size_t i = VP_HTML_MADE_UP; i < count; i++)
        add_function(json, entries[i].function && sampled[i] ? list_function(&files, entries[i])
                                                             : (listed_function){"", MARKER});
    vp_json_end_array(json);
    vp_json_begin_array(json, "files");
    vp_json_move_items(json, &files.json);
    vp_json_end_array(json);

    bool ok = !files.scratch.failed;
    vp_buffer_free(&files.scratch);
    vp_intern_free(&files.known);
    free(entries);
    return ok;
}
