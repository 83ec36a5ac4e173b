#include "base/json.h"

#include <math.h>

#include "base/text.h"

static void add_string(vp_buffer *buffer, const char *text) {
    vp_buffer_add_byte(buffer, '"');
    const char *pending = text;
    while (*text) {
        uint32_t code;
        size_t size = vp_utf8_decode(text, &code);
        if (size && !vp_is_control(code) && code != '<' && code != '"' && code != '\\') {
            text += size;
            continue;
        }
        vp_buffer_add(buffer, pending, (size_t)(text - pending));
        if (!size)
            vp_buffer_printf(buffer, "\\\\x%02x", (uint8_t)*text);
        else if (code == '"' || code == '\\' || code == '\n')
            vp_buffer_printf(buffer, "\\%c", code == '\n' ? 'n' : *text);
        else
            vp_buffer_printf(buffer, "\\u%04x", (unsigned)code);
        pending = text += size ? size : 1;
    }
    vp_buffer_add(buffer, pending, (size_t)(text - pending));
    vp_buffer_add_byte(buffer, '"');
}

static void break_line(vp_json *json) {
    vp_buffer_printf(&json->text, "\n%*s", (int)json->depth * 2, "");
}

static vp_buffer *begin_value(vp_json *json, const char *key) {
    vp_buffer *text = &json->text;
    if (json->needs_comma)
        vp_buffer_add_byte(text, ',');
    if (json->readable && (json->depth == 1 || (json->depth == 2 && !key)))
        break_line(json);
    else if (json->readable && json->needs_comma)
        vp_buffer_add_byte(text, ' ');
    if (key) {
        add_string(text, key);
        vp_buffer_add(text, ": ", json->readable ? 2 : 1);
    }
    json->needs_comma = true;
    return text;
}

static void begin(vp_json *json, const char *key, uint8_t bracket) {
    vp_buffer_add_byte(begin_value(json, key), bracket);
    json->depth++;
    json->needs_comma = false;
}

static void end(vp_json *json, uint8_t bracket) {
    json->depth--;
    if (json->readable &&
        (!json->depth || (json->depth == 1 && bracket == ']' && json->needs_comma)))
        break_line(json);
    vp_buffer_add_byte(&json->text, bracket);
    json->needs_comma = true;
}

void vp_json_begin_object(vp_json *json, const char *key) {
    begin(json, key, '{');
}

void vp_json_end_object(vp_json *json) {
    end(json, '}');
}

void vp_json_begin_array(vp_json *json, const char *key) {
    begin(json, key, '[');
}

void vp_json_end_array(vp_json *json) {
    end(json, ']');
}

void vp_json_string(vp_json *json, const char *key, const char *text) {
    add_string(begin_value(json, key), text);
}

void vp_json_null(vp_json *json, const char *key) {
    vp_buffer_add_text(begin_value(json, key), "null");
}

void vp_json_bool(vp_json *json, const char *key, bool value) {
    vp_buffer_add_text(begin_value(json, key), value ? "true" : "false");
}

void vp_json_unsigned(vp_json *json, const char *key, uint64_t value) {
    vp_buffer_add_decimal(begin_value(json, key), value);
}

void vp_json_signed(vp_json *json, const char *key, int64_t value) {
    vp_buffer *text = begin_value(json, key);
    if (value < 0)
        vp_buffer_add_byte(text, '-');
    vp_buffer_add_decimal(text, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* Readable text keeps its last zeros, so that a reader always gets the same type for a member. */
static void add_fixed(vp_json *json, uint64_t value, unsigned places) {
    char fraction[20] = ".";
    for (unsigned i = places; i; i--, value /= 10)
        fraction[i] = (char)('0' + value % 10);
    while (!json->readable && fraction[places] == '0')
        places--;
    vp_buffer_add_decimal(&json->text, value);
    vp_buffer_add(&json->text, fraction, places ? places + 1 : 0);
}

void vp_json_fixed(vp_json *json, const char *key, uint64_t value, unsigned places) {
    begin_value(json, key);
    add_fixed(json, value, places);
}

void vp_json_double(vp_json *json, const char *key, double value) {
    const double largest = 1e12; /* its millionths still fit in 64 bits */
    if (isnan(value)) {
        vp_json_null(json, key);
        return;
    }
    uint64_t millionths = (uint64_t)llround(fmin(fabs(value), largest) * 1e6);
    vp_buffer_add(begin_value(json, key), "-", value < 0 && millionths);
    add_fixed(json, millionths, 6);
}

void vp_json_raw(vp_json *json, const char *key, const void *bytes, size_t size) {
    if (size)
        vp_buffer_add(begin_value(json, key), bytes, size);
}

void vp_json_move_items(vp_json *json, vp_json *items) {
    vp_json_raw(json, NULL, items->text.bytes, items->text.size);
    json->text.failed |= items->text.failed;
    vp_buffer_free(&items->text);
    *items = (vp_json){0};
}
