/* Writes JSON that is also safe inside an HTML <script>, whatever the locale.
 *
 * Each function adds one value. `key` names it in an object, and is NULL anywhere else. */
#pragma once

#include "base/buffer.h"

/* A zeroed one is compact and empty. The caller may drain `text` at any time, and frees it. */
typedef struct {
    vp_buffer text;
    bool readable; /* the top object's members, and the items of its arrays, get a line each */
    unsigned depth;
    bool needs_comma;
} vp_json;

void vp_json_begin_object(vp_json *json, const char *key);
void vp_json_end_object(vp_json *json);
void vp_json_begin_array(vp_json *json, const char *key);
void vp_json_end_array(vp_json *json);

/* The text may hold any bytes. One that is no UTF-8 is spelled \xNN. */
void vp_json_string(vp_json *json, const char *key, const char *text);
void vp_json_null(vp_json *json, const char *key);
void vp_json_bool(vp_json *json, const char *key, bool value);
void vp_json_unsigned(vp_json *json, const char *key, uint64_t value);
void vp_json_signed(vp_json *json, const char *key, int64_t value);
/* Writes `value` divided by ten to the power of `places`, which is from 1 to 18. */
void vp_json_fixed(vp_json *json, const char *key, uint64_t value, unsigned places);
/* Rounds to six places. NaN becomes null. */
void vp_json_double(vp_json *json, const char *key, double value);
/* Adds text that is JSON already. In an array, that may be any number of values. */
void vp_json_raw(vp_json *json, const char *key, const void *bytes, size_t size);
/* Adds the values that were written to `items` to an array, and leaves `items` zeroed. */
void vp_json_move_items(vp_json *json, vp_json *items);
