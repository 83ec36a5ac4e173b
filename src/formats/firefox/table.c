#include "formats/firefox/table.h"

#include <stdio.h>
#include <string.h>

uint32_t vp_firefox_row(vp_firefox_table *table) {
    table->next_column = 0;
    return table->rows++;
}

vp_json *vp_firefox_cell(vp_firefox_table *table) {
    return &table->columns[table->next_column++];
}

void vp_firefox_number(vp_firefox_table *table, int64_t number) {
    if (number < 0)
        vp_json_null(vp_firefox_cell(table), NULL);
    else
        vp_json_unsigned(vp_firefox_cell(table), NULL, (uint64_t)number);
}

void vp_firefox_milliseconds(vp_firefox_table *table, uint64_t nanoseconds) {
    vp_json_fixed(vp_firefox_cell(table), NULL, nanoseconds, 6);
}

void vp_firefox_finish(vp_firefox_table *table, vp_json *json) {
    for (size_t i = 0; table->names[i]; i++) {
        const char *name = table->names[i], *constant = strchr(name, '=');
        char key[32];
        snprintf(key, sizeof key, "%.*s", (int)strcspn(name, "="), name);
        vp_json_begin_array(json, key);
        size_t size = constant ? strlen(constant + 1) : 0;
        for (uint32_t row = 0; constant && row < table->rows; row++)
            vp_json_raw(json, NULL, constant + 1, size);
        vp_json_move_items(json, &table->columns[i]);
        vp_json_end_array(json);
    }
    vp_json_unsigned(json, "length", table->rows);
    table->rows = 0;
}
