#include "profile/source.h"

#include <ctype.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "platform/encoding.h"
#include "platform/files.h"

typedef struct {
    uint64_t hash;
    vp_buffer *copy;
} reading;

static void take_block(void *context, const void *bytes, size_t size) {
    reading *self = context;
    self->hash = vp_hash(self->hash + vp_hash_bytes(bytes, size)) | 1;
    if (self->copy)
        vp_buffer_add(self->copy, bytes, size);
}

static uint64_t read_and_hash(const char *path, vp_buffer *copy) {
    reading self = {0, copy};
    return vp_read_regular_file(path, VP_MAX_SOURCE, take_block, &self) ? self.hash : 0;
}

uint64_t vp_source_hash(const char *path) {
    return read_and_hash(path, NULL);
}

/* A comment such as "# -*- coding: latin-1 -*-" in the first two lines, as iconv spells it. */
static bool find_coding(const char *text, char *name, size_t capacity) {
    for (int line = 0; line < 2; line++) {
        text += strspn(text, " \t\f");
        const char *end = text + strcspn(text, "\r\n");
        const char *word = *text == '#' ? strstr(text, "coding") : NULL;
        if (word && word < end && (word[6] == ':' || word[6] == '=')) {
            size_t size = 0;
            word += 7 + strspn(word + 7, " \t");
            for (; size + 1 < capacity && (isalnum((uint8_t)*word) || *word == '-' || *word == '_');
                 word++) {
                name[size] = 0;
                if (isalnum((uint8_t)*word) || strcmp(name, "latin") != 0)
                    name[size++] = *word == '_' ? '-' : (char)tolower((uint8_t)*word);
            }
            name[size] = 0;
            return size > 0;
        }
        text = end + (*end == '\r');
        text += *text == '\n';
    }
    return false;
}

bool vp_source_read(const char *path, uint64_t hash, vp_buffer *text) {
    vp_buffer raw = {0}, decoded = {0};
    bool same = hash && read_and_hash(path, &raw) == hash && !raw.failed;
    char coding[32];
    raw.size = same ? raw.size : 0;
    const char *next = vp_buffer_text(&raw);
    if (vp_starts_with(next, "\xef\xbb\xbf"))
        next += 3;
    else if (find_coding(next, coding, sizeof coding) &&
             vp_add_decoded(&decoded, coding, raw.bytes, raw.size))
        next = vp_buffer_text(&decoded);
    while (*next) {
        size_t size = strcspn(next, "\r\n");
        vp_buffer_add(text, next, size);
        vp_buffer_add_byte(text, '\n');
        next += size + (next[size] == '\r');
        next += *next == '\n';
    }
    vp_buffer_free(&raw);
    vp_buffer_free(&decoded);
    return same && !text->failed;
}
