#include "formats/firefox/table.h"

#include <string.h>

#include "formats/export.h"

uint32_t vp_firefox_row(vp_firefox_table *table) {
    table->next_column = 0;
    return table->rows++;
}

vp_buffer *vp_firefox_cell(vp_firefox_table *table) {
    vp_buffer *column = &table->columns[table->next_column++];
    vp_buffer_add(column, ",", table->rows > 1);
    return column;
}

void vp_firefox_number(vp_firefox_table *table, int64_t number) {
    if (number < 0)
        vp_buffer_add_text(vp_firefox_cell(table), "null");
    else
        vp_add_decimal(vp_firefox_cell(table), (uint64_t)number);
}

void vp_firefox_milliseconds(vp_firefox_table *table, uint64_t nanoseconds) {
    vp_buffer *cell = vp_firefox_cell(table);
    vp_add_decimal(cell, nanoseconds / VP_MILLISECOND);
    char fraction[8] = ".";
    size_t size = 1;
    uint32_t rest = nanoseconds % VP_MILLISECOND;
    for (uint32_t unit = VP_MILLISECOND / 10; rest; rest %= unit, unit /= 10)
        fraction[size++] = (char)('0' + rest / unit);
    vp_buffer_add(cell, fraction, size > 1 ? size : 0);
}

void vp_firefox_finish(vp_firefox_table *table, vp_buffer *text) {
    for (size_t i = 0; table->names[i]; i++) {
        const char *name = table->names[i], *constant = strchr(name, '=');
        vp_buffer_printf(text, "\"%.*s\":[", (int)strcspn(name, "="), name);
        size_t size = constant ? strlen(constant + 1) : 0;
        for (uint32_t row = 0; constant && row < table->rows; row++) {
            vp_buffer_add(text, ",", row > 0);
            vp_buffer_add(text, constant + 1, size);
        }
        vp_buffer_add(text, table->columns[i].bytes, table->columns[i].size);
        text->failed |= table->columns[i].failed;
        vp_buffer_free(&table->columns[i]);
        vp_buffer_add_text(text, "],\n");
    }
    vp_buffer_add_text(text, "\"length\":");
    vp_add_decimal(text, table->rows);
    table->rows = 0;
}
