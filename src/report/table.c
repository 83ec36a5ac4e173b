#include "report/table.h"

#include "base/short_name.h"
#include "base/text.h"

/* Texts hold single spaces, so it takes two to part the columns. */
enum { GAP = 2 };
/* In fewer columns than this, the extra figures would leave no room for names. */
enum { NARROW = 64 };

void vp_add_style(vp_buffer *text, const char *style, vp_text_options options) {
    if (options.colour)
        vp_buffer_add_text(text, style ? style : "\033[0m");
}

static void measure(const vp_table *table, size_t room, size_t *widths) {
    size_t total = 0;
    for (int column = 0; column < VP_TABLE_COLUMNS; column++) {
        if (table->kinds[column] == VP_CELL_EXTRA && room < NARROW)
            continue;
        for (size_t row = table->rows.count; row--;) {
            const char *cell = table->rows.items[row].cells[column];
            if (cell && (row || widths[column]))
                widths[column] = VP_MAX(widths[column], VP_MIN(vp_text_width(cell), room));
        }
        total += widths[column] ? widths[column] + GAP : 0;
    }
    for (; total > room; total--) {
        size_t *widest = NULL;
        for (int column = 0; column < VP_TABLE_COLUMNS; column++)
            if (table->kinds[column] >= VP_CELL_NAME && widths[column] > (widest ? *widest : 1))
                widest = &widths[column];
        if (!widest)
            break;
        --*widest;
    }
}

void vp_add_table(vp_buffer *text, vp_table *table, vp_text_options options) {
    size_t widths[VP_TABLE_COLUMNS] = {0};
    measure(table, options.width, widths);
    for (size_t row = 0; table->rows.count > 1 && row < table->rows.count; row++) {
        size_t padding = 0;
        for (int column = 0; column < VP_TABLE_COLUMNS; column++) {
            const char *cell = table->rows.items[row].cells[column];
            vp_cell_kind kind = table->kinds[column];
            size_t width = widths[column];
            padding += width ? GAP : 0;
            if (!width || !cell || !*cell) {
                padding += width;
                continue;
            }
            size_t before = kind < VP_CELL_NAME ? width - VP_MIN(vp_text_width(cell), width) : 0;
            const char *style = !row                       ? VP_DIM
                                : kind == VP_CELL_LOCATION ? VP_CYAN
                                : !column                  ? VP_BOLD
                                                           : NULL;
            vp_buffer_printf(text, "%*s", (int)(padding + before), "");
            if (style)
                vp_add_style(text, style, options);
            padding = width - before -
                      (row && kind == VP_CELL_LOCATION ? vp_add_fitted(text, cell, width, true)
                                                       : vp_add_fitted_name(text, cell, width));
            if (style)
                vp_add_style(text, NULL, options);
        }
        vp_buffer_add_byte(text, '\n');
    }
    vp_array_free(&table->rows);
}
