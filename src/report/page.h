/* What the sections of the text report share. */
#pragma once

#include "report/parts.h"
#include "report/table.h"
#include "report/words.h"

/* The first table has this many rows, however full the screen is. */
enum { VP_MAIN_ROWS = 10 };

typedef struct {
    vp_summary *summary;
    vp_text_options options;
    vp_buffer *text;
    size_t rows, hot_rows, minor_rows;
    /* How many sections are dropped for room: first the hot path, then the hot functions. */
    int left_out;
    bool waits_first;  /* the code that used the CPU is not where the time went */
    uint64_t least_ns; /* a row with less is not worth its line */
} vp_page;

#define VP_ADD_ROW(page, table, ...)                                                               \
    vp_summary_push((page)->summary, &(table)->rows, (vp_table_row){{__VA_ARGS__}})

/* A title, and on the same line a text that wraps. */
void vp_add_section(vp_page *page, const char *style, const char *title, const char *text);
/* Adds nothing if the table has only a heading. */
void vp_add_titled_table(vp_page *page, const char *title, const char *text, vp_table *table);
/* Gives `item` alone if the list is empty. */
const char *vp_join(vp_page *page, const char *list, const char *between, const char *item);
/* A share of the view, with a decimal only if the margin is under half a point. */
const char *vp_say_percent(vp_page *page, uint64_t ns, uint64_t margin_ns);
/* "shares of 1.25 s of CPU time" */
const char *vp_say_view(vp_page *page);

/* The two cells that name a row of code: "app.py:12", and that line's text. */
const char *vp_say_line(vp_page *page, vp_id frame);
const char *vp_say_source(vp_page *page, vp_id frame);
/* The user's code, the imports, the hot functions and lines, and the hot path. */
void vp_add_code_sections(vp_page *page);
