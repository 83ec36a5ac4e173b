/* Tables for a terminal, which fit its width by shortening their texts. */
#pragma once

#include "report/summary.h"

#define VP_BOLD "\033[1m"
#define VP_DIM "\033[2m"
#define VP_YELLOW "\033[33m"
#define VP_CYAN "\033[36m"

enum { VP_TABLE_COLUMNS = 7 };

typedef enum {
    VP_CELL_FIGURE, /* set to the right, and never shortened */
    VP_CELL_EXTRA,  /* a figure that a narrow terminal does without */
    VP_CELL_NAME,
    VP_CELL_LOCATION, /* loses its start, not its end */
} vp_cell_kind;

typedef struct {
    const char *cells[VP_TABLE_COLUMNS]; /* NULL is an empty cell */
} vp_table_row;

/* The first row is the heading. A column that is empty below it is left out. */
typedef struct {
    vp_cell_kind kinds[VP_TABLE_COLUMNS];
    VP_ARRAY(vp_table_row) rows;
} vp_table;

/* Writes the table, unless it has only a heading, and frees its rows. */
void vp_add_table(vp_buffer *text, vp_table *table, vp_text_options options);
/* With NULL, ends the style. Does nothing without colour. */
void vp_add_style(vp_buffer *text, const char *style, vp_text_options options);
