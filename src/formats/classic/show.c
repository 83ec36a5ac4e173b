#include "formats/classic/show.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

typedef struct {
    const char *ansi, *html;
} colour;

static const colour RED = {"\033[31m", "red"}, WHITE = {"\033[37m", "black"},
                    BLUE = {"\033[94m", "blue"};

static void begin_paint(vp_buffer *out, vp_show_style style, colour paint, bool bold) {
    if (style == VP_SHOW_COLOUR) {
        vp_buffer_add_text(out, paint.ansi);
        vp_buffer_add_text(out, bold ? "\033[1m" : "");
    } else if (style == VP_SHOW_HTML) {
        vp_buffer_printf(out, "<span style='color: %s'>%s", paint.html, bold ? "<b>" : "");
    }
}

static void end_paint(vp_buffer *out, vp_show_style style, bool bold) {
    if (style != VP_SHOW_PLAIN)
        vp_buffer_add_text(out, style == VP_SHOW_COLOUR ? "\033[0m"
                                : bold                  ? "</b></span>"
                                                        : "</span>");
}

static void add_painted(vp_buffer *out, vp_show_style style, vp_classic_part text, colour paint,
                        bool bold) {
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#x27;"};
    begin_paint(out, style, paint, bold);
    for (size_t i = 0; i < text.size; i++) {
        const char *found = style == VP_SHOW_HTML ? strchr(special, text.start[i]) : NULL;
        if (found)
            vp_buffer_add_text(out, entities[found - special]);
        else
            vp_buffer_add_byte(out, (uint8_t)text.start[i]);
    }
    end_paint(out, style, bold);
}

static vp_classic_part whole(const char *text) {
    return (vp_classic_part){text, strlen(text)};
}

/* The parts of a name that is safe on a terminal, valid until `scratch` changes. */
static vp_classic_parts printable_parts(vp_buffer *scratch, const char *name) {
    scratch->size = 0;
    vp_add_printable(scratch, name);
    return vp_classic_split(vp_buffer_text(scratch));
}

/* How a function reads in a tree, worked out once: two stretches of a shared buffer. */
typedef struct {
    size_t name, place, end;
    colour paint;
} label;

static label make_label(vp_buffer *labels, vp_show_style style, vp_classic_parts parts) {
    label made = {.name = labels->size};
    made.paint = parts.count == 4 ? BLUE : parts.count == 2 ? RED : WHITE;
    add_painted(labels, style, parts.count == 2 ? whole("JIT code") : parts.name, made.paint,
                parts.count > 1);
    made.place = labels->size;
    if (parts.count == 4) {
        const char *slash = strrchr(parts.file.start, '/');
        const char *base = slash ? slash + 1 : parts.file.start;
        if (slash)
            add_painted(labels, style,
                        (vp_classic_part){parts.file.start, (size_t)(base - parts.file.start)},
                        WHITE, false);
        add_painted(labels, style, whole(base), WHITE, true);
        vp_buffer_add_byte(labels, ':');
        add_painted(labels, style, parts.line, WHITE, false);
    } else {
        add_painted(labels, style, parts.count == 2 ? parts.name : whole("<unknown>"), WHITE,
                    false);
    }
    made.end = labels->size;
    return made;
}

/* Gives a percentage in tenths, rounded as printf would. Only a near tie needs printf itself, which
 * is slow. */
static unsigned tenths_of(double count, double total) {
    double percent = total > 0 && count < total ? 100 * VP_MAX(count, 0) / total : 100;
    if (fabs(percent * 10 - floor(percent * 10) - 0.5) < 1e-6) {
        char digits[16];
        snprintf(digits, sizeof digits, "%.1f", percent);
        percent = strtod(digits, NULL);
    }
    return (unsigned)lround(percent * 10);
}

static void add_percent(vp_buffer *out, vp_show_style style, unsigned tenths, bool padded) {
    const char text[] = {tenths >= 1000 ? '1' : ' ',
                         (char)(tenths >= 100 ? '0' + tenths / 100 % 10 : ' '),
                         (char)('0' + tenths / 10 % 10),
                         '.',
                         (char)('0' + tenths % 10),
                         '%',
                         0};
    begin_paint(out, style, WHITE, true);
    vp_buffer_add_text(out, text + (padded ? 0 : strspn(text, " ")));
    end_paint(out, style, true);
}

typedef struct {
    const vp_show *show;
    vp_buffer out, texts, scratch, rule;
    label *labels;
} tree_printer;

static void add_node(tree_printer *printer, uint32_t at, unsigned tenths, size_t rule_size) {
    const vp_show *show = printer->show;
    const vp_classic_node *node = &show->tree->nodes.items[at];
    vp_buffer *out = &printer->out;
    label *text = &printer->labels[node->value];
    if (!text->paint.ansi)
        *text = make_label(&printer->texts, show->style,
                           printable_parts(&printer->scratch, show->names[node->value]));
    out->failed |= printer->texts.failed || printer->scratch.failed || printer->rule.failed;
    if (out->failed)
        return;

    bool html = show->style == VP_SHOW_HTML;
    vp_buffer_add_text(out, html ? "<details>\n<summary><tt>" : "");
    add_percent(out, show->style, tenths, true);
    vp_buffer_add_byte(out, ' ');
    if (!html) {
        begin_paint(out, show->style, text->paint, false);
        vp_buffer_add(out, printer->rule.bytes, rule_size);
        end_paint(out, show->style, false);
        vp_buffer_add_byte(out, ' ');
    }
    vp_buffer_add(out, printer->texts.bytes + text->name, text->place - text->name);
    vp_buffer_add_text(out, "  ");
    double above = show->tree->nodes.items[at == show->root ? at : node->parent].count;
    add_percent(out, show->style, tenths_of(node->count, above), false);
    vp_buffer_add_text(out, "  ");
    vp_buffer_add(out, printer->texts.bytes + text->place, text->end - text->place);
    vp_buffer_add_text(out, html ? "</tt><br></summary>\n" : "\n");
}

bool vp_show_tree(const vp_show *show, size_t deepest_level, size_t indent, vp_error *error) {
    const vp_classic_node *nodes = show->tree->nodes.items;
    tree_printer printer = {show, .labels = calloc(show->tree->values.values.count, sizeof(label))};
    if (!printer.labels)
        return vp_fail_memory(error);
    vp_buffer_room(&printer.texts, 0); /* so that even empty labels have an address */
    for (size_t i = 0; i < deepest_level * indent; i++)
        vp_buffer_add_byte(&printer.rule, i % indent ? '.' : '|');

    bool html = show->style == VP_SHOW_HTML, ok;
    vp_buffer_add_text(&printer.out, html ? "<!doctype html>\n<body>\n<style>\n"
                                            "  details { margin-left: 3em; }\n</style>\n"
                                          : "");
    size_t level = 0, open = 0;
    uint32_t at = show->root;
    do {
        unsigned tenths = tenths_of(nodes[at].count, nodes[show->root].count);
        bool shown = tenths / 10.0 >= show->least_percent;
        if (shown) {
            add_node(&printer, at, tenths, level * indent);
            open++;
        }
        at = vp_classic_next(show->tree, show->root, at, shown && level < deepest_level, &level);
        for (; html && open > level; open--)
            vp_buffer_add_text(&printer.out, "</details>\n");
        vp_buffer_add_text(&printer.out, html && !at ? "</body>\n" : "");
        ok = vp_drain(&printer.out, !at, show->output, error);
    } while (ok && at);

    vp_buffer_free(&printer.out);
    vp_buffer_free(&printer.texts);
    vp_buffer_free(&printer.scratch);
    vp_buffer_free(&printer.rule);
    free(printer.labels);
    return ok;
}

/* Ids of one name share a row. */
typedef struct {
    uint32_t name; /* its number, which is in order of first sight */
    double count;
} row;

typedef struct {
    vp_intern names;
    row *rows;
    uint32_t *name_of;          /* by value; 0 until it is seen */
    VP_ARRAY(uint32_t) charged; /* by level: the name that a callee's time is taken from */
} flat_sums;

static int by_count(const void *left, const void *right) {
    const row *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->name < b->name ? -1 : a->name > b->name;
}

static bool sum_rows(const vp_show *show, bool include_callees, bool no_native, flat_sums *sums) {
    size_t level = 0;
    uint32_t at = show->root;
    do {
        const vp_classic_node *node = &show->tree->nodes.items[at];
        const char *text = show->names[node->value];
        uint32_t caller = level ? sums->charged.items[level - 1] : 0, name = caller;
        if (!no_native || !vp_starts_with(text, "n:")) {
            if (!sums->name_of[node->value])
                sums->name_of[node->value] = vp_intern_add(&sums->names, text, strlen(text));
            name = sums->name_of[node->value];
            if (!name)
                return false;
            sums->rows[name - 1].name = name;
            sums->rows[name - 1].count += node->count;
            if (caller && !include_callees)
                sums->rows[caller - 1].count -= node->count;
        }
        sums->charged.count = level;
        if (!vp_array_push(&sums->charged, name))
            return false;
        at = vp_classic_next(show->tree, show->root, at, true, &level);
    } while (at);
    return true;
}

static void add_row(vp_buffer *out, vp_show_style style, double percent, vp_classic_parts parts) {
    vp_buffer_printf(out, "%10.3f%% - ", percent);
    add_painted(out, style, parts.name, WHITE, true);
    if (parts.count == 4)
        vp_buffer_printf(out, ":%s:%.*s\n", parts.file.start, (int)parts.line.size,
                         parts.line.start);
    else
        vp_buffer_add_text(out, ":None:None\n");
}

bool vp_show_flat(const vp_show *show, bool include_callees, bool no_native, vp_error *error) {
    size_t values = show->tree->values.values.count;
    flat_sums sums = {.rows = calloc(values, sizeof(row)),
                      .name_of = calloc(values, sizeof(uint32_t))};
    vp_buffer out = {0}, scratch = {0};
    out.failed = !sums.rows || !sums.name_of || !sum_rows(show, include_callees, no_native, &sums);
    size_t count = out.failed ? 0 : vp_intern_count(&sums.names);
    if (count)
        qsort(sums.rows, count, sizeof(row), by_count);
    for (size_t i = 0; i < count; i++) {
        /* Fractional weights can cancel to a hair below zero. */
        double percent =
            VP_MAX(sums.rows[i].count, 0) / show->tree->nodes.items[show->root].count * 100;
        if (percent >= show->least_percent)
            add_row(
                &out, show->style, percent,
                printable_parts(&scratch, vp_intern_get(&sums.names, sums.rows[i].name)->bytes));
    }
    out.failed |= scratch.failed;
    bool ok = vp_drain(&out, true, show->output, error);
    vp_buffer_free(&out);
    vp_buffer_free(&scratch);
    vp_intern_free(&sums.names);
    vp_array_free(&sums.charged);
    free(sums.rows);
    free(sums.name_of);
    return ok;
}
