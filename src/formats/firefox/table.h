/* The Firefox Profiler stores each table as one JSON array a column. */
#pragma once

#include "base/json.h"

enum { VP_FIREFOX_COLUMNS = 12 };

typedef struct {
    /* Ends with NULL. A column written "name=value" has that value in every row. */
    const char *const *names;
    vp_json columns[VP_FIREFOX_COLUMNS];
    uint32_t rows;
    unsigned next_column;
} vp_firefox_table;

/* Begins a row and gives its index. Its cells follow in the order of the columns. */
uint32_t vp_firefox_row(vp_firefox_table *table);
/* Where to write the JSON of the next cell. */
vp_json *vp_firefox_cell(vp_firefox_table *table);
/* A cell that is null if `number` is negative. */
void vp_firefox_number(vp_firefox_table *table, int64_t number);
void vp_firefox_milliseconds(vp_firefox_table *table, uint64_t nanoseconds);
/* Writes the members of the table's object, and leaves the table empty. */
void vp_firefox_finish(vp_firefox_table *table, vp_json *json);
