#include "symbols/lines.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "symbols/elf/image.h"
#include "symbols/elf/libdw.h"

/* Real code nests far less, and a damaged file must not overflow our stack. */
enum { DEEPEST_SCOPE = 64 };

/* libdw's own look-ups walk a whole unit each time, and miss units that Clang did not index. */
typedef struct range range;
typedef VP_ARRAY(range) ranges;
struct range {
    uint64_t start, end;
    vp_die die;
    size_t unit;
};

typedef struct {
    vp_die contents; /* in a .dwo file, if the unit is split */
    bool indexed;
    ranges functions;
} unit;

struct vp_lines {
    vp_libdw dw;
    void *elf, *dwarf;
    VP_ARRAY(unit) units;
    ranges unit_ranges;
    vp_intern paths;
    vp_buffer path;
};

static void add_ranges(const vp_libdw *dw, ranges *into, vp_die *die, size_t number) {
    range found = {.die = *die, .unit = number};
    uint64_t base;
    for (ptrdiff_t at = 0; (at = dw->dwarf_ranges(die, at, &base, &found.start, &found.end)) > 0;)
        /* Code that the linker dropped is left at 0. */
        if (found.start && found.start < found.end)
            (void)vp_array_push(into, found);
}

static int by_start(const void *a, const void *b) {
    uint64_t left = ((const range *)a)->start, right = ((const range *)b)->start;
    return (left > right) - (left < right);
}

static void sort(ranges *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_start);
}

static range *find_range(const ranges *list, uint64_t address) {
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < list->items[low - 1].end ? &list->items[low - 1] : NULL;
}

static void index_functions(const vp_libdw *dw, ranges *into, vp_die *parent, int depth) {
    vp_die die;
    if (depth == DEEPEST_SCOPE || dw->dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dw->dwarf_tag(&die);
        if (tag == VP_TAG_FUNCTION)
            add_ranges(dw, into, &die, 0);
        if (tag == VP_TAG_FUNCTION || tag == VP_TAG_NAMESPACE || tag == VP_TAG_MODULE ||
            tag == VP_TAG_CLASS || tag == VP_TAG_STRUCTURE || tag == VP_TAG_ENUMERATION ||
            tag == VP_TAG_BLOCK)
            index_functions(dw, into, &die, depth + 1);
    } while (dw->dwarf_siblingof(&die, &die) == 0);
}

static bool open_debug_information(const vp_module *module, vp_image *image) {
    vp_layout layout = {0}, debug_layout;
    vp_image debug;
    char path[VP_LONGEST_PATH];
    if (!vp_image_open(image, module->path) || !vp_image_layout(image, &layout) ||
        !vp_image_has_build_id(image, &layout, module->build_id))
        vp_image_close(image);
    else if (layout.has_lines)
        return true;
    bool found = vp_debug_file_open(image, &layout, module->path, module->build_id, &debug,
                                    &debug_layout, path);
    vp_image_close(image);
    if (found)
        *image = debug;
    return found;
}

/* Debug information can name further files, and libdw opens those unchecked. Another user must not
 * choose what is opened with our rights: it could be a device, or a pipe that blocks for ever. */
static bool may_name_other_files(const vp_image *image) {
    struct stat file;
    return !fstat(image->fd, &file) && (!file.st_uid || file.st_uid == geteuid());
}

static bool needs_supplement(const vp_lines *lines) {
    const char *name;
    const void *build_id;
    return lines->dw.dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &name, &build_id) != 0;
}

vp_lines *vp_lines_open(const vp_module *module, bool copy) {
    vp_image image;
    if (!open_debug_information(module, &image))
        return NULL;
    vp_lines *lines = calloc(1, sizeof *lines);
    if (lines && vp_libdw_load(&lines->dw))
        lines->elf = lines->dw.elf_begin(image.fd, copy ? VP_ELF_READ : VP_ELF_READ_MMAP, NULL);
    if (lines && lines->elf)
        lines->dwarf = lines->dw.dwarf_begin_elf(lines->elf, 0, NULL);
    bool trusted = may_name_other_files(&image);
    vp_image_close(&image);
    if (!lines || !lines->dwarf || (!trusted && needs_supplement(lines))) {
        vp_lines_close(lines);
        return NULL;
    }
    vp_die die, split = {0};
    for (void *at = NULL; lines->dw.dwarf_get_units(lines->dwarf, at, &at, NULL, NULL, &die,
                                                    trusted ? &split : NULL) == 0;) {
        bool added = vp_array_push(&lines->units, (unit){split.address ? split : die});
        if (added && die.address)
            add_ranges(&lines->dw, &lines->unit_ranges, &die, lines->units.count - 1);
    }
    sort(&lines->unit_ranges);
    return lines;
}

void vp_lines_close(vp_lines *lines) {
    if (!lines)
        return;
    if (lines->dwarf)
        lines->dw.dwarf_end(lines->dwarf);
    if (lines->elf)
        lines->dw.elf_end(lines->elf);
    for (size_t i = 0; i < lines->units.count; i++)
        vp_array_free(&lines->units.items[i].functions);
    vp_array_free(&lines->units);
    vp_array_free(&lines->unit_ranges);
    vp_intern_free(&lines->paths);
    vp_buffer_free(&lines->path);
    free(lines);
}

static const char *text_of(const vp_libdw *dw, vp_die *die, unsigned name) {
    vp_attribute attribute;
    return dw->dwarf_formstring(dw->dwarf_attr_integrate(die, name, &attribute));
}

/* Some compilers give generated code a negative line, which is no line of any file. */
static uint32_t as_line(uint64_t number) {
    return number <= INT32_MAX ? (uint32_t)number : 0;
}

static uint32_t line_of(const vp_libdw *dw, vp_die *die, unsigned name) {
    vp_attribute attribute;
    uint64_t number = 0;
    dw->dwarf_formudata(dw->dwarf_attr_integrate(die, name, &attribute), &number);
    return as_line(number);
}

static const char *full_path(vp_lines *lines, vp_die *unit_die, const char *file) {
    const char *folder = text_of(&lines->dw, unit_die, VP_AT_BUILD_FOLDER);
    if (!file || file[0] == '/' || !folder || folder[0] != '/')
        return file ? file : "";
    lines->path.size = 0;
    vp_buffer_printf(&lines->path, "%s/%s", folder, file);
    file = vp_intern_text(&lines->paths, vp_buffer_text(&lines->path));
    return file ? file : "";
}

static const char *file_of(vp_lines *lines, vp_die *die, unsigned name) {
    const vp_libdw *dw = &lines->dw;
    vp_attribute attribute;
    vp_die owner; /* after link-time optimisation, another unit than the die's own */
    uint64_t number;
    void *files;
    if (dw->dwarf_formudata(dw->dwarf_attr_integrate(die, name, &attribute), &number) != 0 ||
        !dw->dwarf_cu_die(attribute.unit, &owner, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dw->dwarf_getsrcfiles(&owner, &files, NULL) != 0)
        return "";
    return full_path(lines, &owner, dw->dwarf_filesrc(files, number, NULL, NULL));
}

static vp_source_frame describe(vp_lines *lines, vp_die *function) {
    const char *name = text_of(&lines->dw, function, VP_AT_LINKAGE_NAME);
    if (!name || name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        name = text_of(&lines->dw, function, VP_AT_NAME);
    return (vp_source_frame){name ? name : "", file_of(lines, function, VP_AT_DECL_FILE),
                             line_of(&lines->dw, function, VP_AT_DECL_LINE)};
}

/* A line of another file, as from a macro, would be shown against the wrong text. */
static void set_line(vp_source_frame *frame, const char *file, uint32_t line) {
    if (!frame->file[0])
        frame->file = file;
    frame->line = strcmp(frame->file, file) == 0 ? line : 0;
}

static bool enter_scope(const vp_libdw *dw, vp_die *scope, uint32_t address) {
    vp_die die;
    for (int end = dw->dwarf_child(scope, &die); !end; end = dw->dwarf_siblingof(&die, &die)) {
        int tag = dw->dwarf_tag(&die);
        if ((tag == VP_TAG_INLINED || tag == VP_TAG_BLOCK) && dw->dwarf_haspc(&die, address) == 1) {
            *scope = die;
            return true;
        }
    }
    return false;
}

size_t vp_lines_find(vp_lines *lines, uint32_t address, vp_source_frame frames[VP_MAX_INLINED]) {
    const vp_libdw *dw = &lines->dw;
    range *in_unit = find_range(&lines->unit_ranges, address);
    if (!in_unit)
        return 0;
    unit *owner = &lines->units.items[in_unit->unit];
    if (!owner->indexed) {
        index_functions(dw, &owner->functions, &owner->contents, 0);
        sort(&owner->functions);
        owner->indexed = true;
    }
    range *function = find_range(&owner->functions, address);
    size_t count = 1;
    frames[0] = function ? describe(lines, &function->die) : (vp_source_frame){"", ""};
    for (vp_die scope = function ? function->die : (vp_die){0};
         function && enter_scope(dw, &scope, address);) {
        if (dw->dwarf_tag(&scope) != VP_TAG_INLINED)
            continue;
        set_line(&frames[count - 1], file_of(lines, &scope, VP_AT_CALL_FILE),
                 line_of(dw, &scope, VP_AT_CALL_LINE));
        if (count == VP_MAX_INLINED)
            return count;
        frames[count++] = describe(lines, &scope);
    }
    void *row = dw->dwarf_getsrc_die(&in_unit->die, address);
    int line;
    if (row && dw->dwarf_lineno(row, &line) == 0)
        set_line(&frames[count - 1],
                 full_path(lines, &in_unit->die, dw->dwarf_linesrc(row, NULL, NULL)),
                 as_line((uint64_t)line));
    return count;
}
