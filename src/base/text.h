/* Texts from the profiled program, which may hold any bytes, made safe for where they go. */
#pragma once

#include "base/buffer.h"

enum { VP_MAX_NAME = 4096 }; /* bytes of any name or path; the recorder cuts longer ones */

/* Decodes the UTF-8 character at `text` and gives its size in bytes, or 0 if it is invalid. */
size_t vp_utf8_decode(const char *text, uint32_t *code);
/* Whether it is a terminal control, a line break, or a mark that reorders the text around it. */
bool vp_is_control(uint32_t code);

/* Valid UTF-8: each stray byte is spelled \xNN. Control characters stay. */
void vp_add_utf8(vp_buffer *buffer, const char *text);
/* One line that is safe on a terminal: as vp_add_utf8, with control characters spelled out too. */
void vp_add_printable(vp_buffer *buffer, const char *text);

/* A pattern for glob() that matches these `length` bytes and nothing else. */
void vp_add_glob_literal(vp_buffer *buffer, const char *text, size_t length);

/* Terminal columns that the printable form of `text` takes. */
size_t vp_text_width(const char *text);
/* The printable form in at most `width` columns, with "…" in place of its end, or of its start if
 * `keep_end`. Gives the columns used. */
size_t vp_add_fitted(vp_buffer *buffer, const char *text, size_t width, bool keep_end);
/* The printable form, broken at spaces into lines of `width` columns. The caller has written
 * `indent` columns of the first line; the others are indented. Ends the last line. */
void vp_add_wrapped(vp_buffer *buffer, const char *text, size_t indent, size_t width);

/* What follows the last slash or backslash. */
const char *vp_base_name(const char *path);
bool vp_starts_with(const char *text, const char *start);
bool vp_ends_with(const char *text, const char *ending);
