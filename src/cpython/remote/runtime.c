#include "cpython/remote/remote.h"

#include <string.h>

#include "cpython/characters.h"

enum { LONGEST_LIST = 1 << 16 };

bool vp_remote_read(const vp_remote *python, uint64_t address, void *into, size_t size) {
    return python->target->methods->read(python->target, address, into, size);
}

uint64_t vp_remote_word(const vp_remote *python, uint64_t address) {
    uint64_t word;
    return vp_remote_read(python, address, &word, sizeof word) ? word : 0;
}

static bool check_version(const vp_remote *python, uint64_t version, vp_error *error) {
    enum { FINAL_RELEASE = 0xf };
    bool is_final = (version >> 4 & 15) == FINAL_RELEASE;
    if (python->minor < VP_OLDEST_REMOTE_MINOR)
        return vp_fail(error, "its Python is older than 3.14");
    return (python->minor <= VP_NEWEST_REMOTE_MINOR && is_final) ||
           vp_fail(error, "its Python is %s3.%u, whose layout this vmprof does not know",
                   is_final ? "" : "a pre-release of ", python->minor);
}

bool vp_remote_open(vp_remote *python, vp_target *target, vp_error *error) {
    struct {
        char cookie[8];
        uint64_t version, free_threaded, words[128];
    } table;
    *python = (vp_remote){target};
    if (!target->methods->open_memory(target, error))
        return false;
    python->runtime = target->methods->find_section(target, "PyRuntime");
    if (!python->runtime || !vp_remote_read(python, python->runtime, &table, sizeof table))
        return vp_fail(error, "it is not CPython 3.14 or later");
    if (!memcmp(table.cookie, "xdebugpy", sizeof table.cookie))
        python->minor = table.version >> 16 & 0xff;
    python->micro = table.version >> 8 & 0xff;
    python->free_threaded = table.free_threaded;
    const uint64_t *next = table.words;
#define TAKE(name) python->at.name = *next++;
#define PASS(count, since) next += (size_t)(python->minor >= (since)) * (count);
    VP_DEBUG_OFFSETS(TAKE, PASS)
    return check_version(python, table.version, error);
}

void vp_remote_list_threads(const vp_remote *python, vp_remote_threads *threads) {
    uint64_t interpreter = vp_remote_word(python, python->runtime + python->at.first_interpreter);
    for (int steps = 0; interpreter && steps < LONGEST_LIST; steps++) {
        for (uint64_t state = vp_remote_word(python, interpreter + python->at.first_thread);
             state && steps++ < LONGEST_LIST &&
             vp_remote_word(python, state + python->at.thread_interpreter) == interpreter;
             state = vp_remote_word(python, state + python->at.next_thread)) {
            vp_remote_thread thread = {state, interpreter,
                                       vp_remote_word(python, state + python->at.native_id)};
            if (!vp_array_push(threads, thread))
                return;
        }
        interpreter = vp_remote_word(python, interpreter + python->at.next_interpreter);
    }
}

bool vp_remote_type_is(const vp_remote *python, uint64_t object, const char *name) {
    char found[32];
    size_t size = strlen(name) + 1;
    uint64_t type = vp_remote_word(python, object + python->at.type);
    return size <= sizeof found &&
           vp_remote_read(python, vp_remote_word(python, type + python->at.type_name), found,
                          size) &&
           !memcmp(found, name, size);
}

void vp_remote_text(const vp_remote *python, uint64_t object, char text[VP_MAX_NAME]) {
    enum { KIND = 7, COMPACT = 8, ASCII = 16, MOST_CHARACTERS = VP_MAX_NAME / 4 - 1 };
    /* Before the bits that matter come those that say whether it is interned. */
    uint64_t state =
        vp_remote_word(python, object + python->at.text_state) >> (python->free_threaded ? 8 : 2);
    size_t width = state & KIND, size = 0;
    size_t count = VP_MIN(vp_remote_word(python, object + python->at.text_length), MOST_CHARACTERS);
    /* Any other str has the size and address of its UTF-8 form first. */
    uint64_t data = object + python->at.ascii_data;
    if (!(state & COMPACT && state & ASCII))
        data += 2 * sizeof(uint64_t);
    if (!(state & COMPACT))
        data = vp_remote_word(python, data);
    uint8_t units[VP_MAX_NAME];
    bool whole = width <= 4 && vp_remote_read(python, data, units, count * width);
    for (size_t i = 0; whole && i < count; i++) {
        uint32_t character = 0;
        memcpy(&character, units + i * width, width);
        size += vp_encode_character(character, text + size);
    }
    text[size] = 0;
}
