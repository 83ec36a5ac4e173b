/* Runs in the signal handler. */
#include "walk/cpython/objects.h"

uintptr_t vp_py_word(const vp_py *py, uintptr_t object, int32_t offset) {
    uintptr_t word;
    return object && vp_py_read(py, object + (uintptr_t)offset, &word, sizeof word) ? word : 0;
}

int32_t vp_py_int(const vp_py *py, uintptr_t object, int32_t offset) {
    int32_t value;
    return object && vp_py_read(py, object + (uintptr_t)offset, &value, sizeof value) ? value : 0;
}

/* Writes UTF-8, and returns how many bytes, at most four. */
static size_t encode(uint32_t character, char *text) {
    /* This is how Python holds the bytes of a path that are not UTF-8. */
    if (character >= 0xdc80 && character <= 0xdcff) {
        *text = (char)(character & 0xff);
        return 1;
    }
    if (character < 0x80) {
        *text = character ? (char)character : '?';
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, character >>= 6)
        text[i] = (char)(0x80 | (character & 0x3f));
    *text = (char)(0xf00U >> size | character);
    return size;
}

bool vp_py_text(const vp_py *py, uintptr_t object, char *text, size_t capacity) {
    const vp_py_layout *at = py->at;
    uint32_t state = (uint32_t)vp_py_int(py, object, at->text.state);
    size_t width = state / (uint32_t)at->text.kind_bit % 8, size = 0;
    size_t length = vp_py_word(py, object, at->text.length);
    bool is_ascii = state & (uint32_t)at->text.ascii_bit;
    /* A subclass's instance has a pointer where a plain str has its characters. */
    uintptr_t data =
        !(state & (uint32_t)at->text.compact_bit)
            ? vp_py_word(py, object, at->text.compact_data)
            : object + (uintptr_t)(is_ascii ? at->text.ascii_data : at->text.compact_data);
    if (!data || (width != 1 && width != 2 && width != 4) || length > INTPTR_MAX)
        return false;
    if (is_ascii) {
        size = VP_MIN(length, capacity - 1);
        if (!vp_py_read(py, data, text, size))
            return false;
    }
    for (size_t i = 0; !is_ascii && i < length && size + 4 < capacity; i++) {
        uint32_t character = 0; /* all our CPUs put the low byte first */
        if (!vp_py_read(py, data + i * width, &character, width))
            return false;
        size += encode(character, text + size);
    }
    text[size] = 0;
    return true;
}

bool vp_py_chars_are(const vp_py *py, uintptr_t chars, const char *text) {
    char copy[48]; /* more than any name that we ask about */
    size_t size = strlen(text) + 1;
    return chars && size <= sizeof copy && vp_py_read(py, chars, copy, size) &&
           !memcmp(copy, text, size);
}

bool vp_py_type_is(const vp_py *py, uintptr_t type, const char *name) {
    return vp_py_chars_are(py, vp_py_word(py, type, py->at->type.name), name);
}

bool vp_py_text_is(const vp_py *py, uintptr_t object, const char *text) {
    return object && vp_py_chars_are(py, object + (uintptr_t)py->at->text.ascii_data, text);
}

bool vp_py_is_instance(const vp_py *py, uintptr_t object, uintptr_t type) {
    enum { MAX_BASES = 8 }; /* a task or future is hardly ever subclassed twice */
    uintptr_t base = vp_py_type_of(py, object);
    for (int depth = 0; base && base != type && depth < MAX_BASES; depth++)
        base = vp_py_word(py, base, py->at->type.base);
    return base && base == type;
}

static uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static void sip_rounds(uint64_t v[4], int count) {
    while (count--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

/* hash() of an ASCII str, under the process's secret: SipHash-1-3 from 3.11, and 2-4 before. */
static uint64_t hash_of(const vp_py *py, const char *text) {
    const uint64_t *key = py->python->hash_key;
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                     key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
    int rounds = py->minor >= 11 ? 1 : 2;
    size_t size = strlen(text);
    for (size_t done = 0; done <= size; done += sizeof(uint64_t)) {
        uint64_t word = size - done < sizeof word ? (uint64_t)size << 56 : 0;
        memcpy(&word, text + done, VP_MIN(size - done, sizeof word));
        v[3] ^= word;
        sip_rounds(v, rounds);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    sip_rounds(v, rounds + 2);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

enum { FREE_SLOT = -1 };

/* Negative for a slot that is free, or whose key was deleted. */
static int32_t read_index(const vp_py *py, uintptr_t indices, size_t width, size_t slot) {
    union {
        int8_t byte;
        int16_t half;
        int32_t word;
    } index;
    if (!vp_py_read(py, indices + slot * width, &index, width))
        return FREE_SLOT;
    return width == 1 ? index.byte : width == 2 ? index.half : index.word;
}

/* Probes as the dict itself does. `values` is 0 if they lie among the keys. */
static uintptr_t look_up(const vp_py *py, uintptr_t keys, uintptr_t values, uint64_t hash) {
    enum { MAX_PROBES = 64 }; /* a third of the slots are free, so a few are the rule */
    const vp_py_layout *at = py->at;
    size_t size = vp_py_word(py, keys, at->keys.size);
    if (!size)
        return 0;
    if (py->minor >= 11)
        size = (size_t)1 << (size & 31);
    /* From 3.11, keys that are all strings leave their hashes to the strings. */
    bool has_hashes = py->minor < 11 || !(uint8_t)vp_py_int(py, keys, at->keys.kind);
    size_t width = size <= 0xff ? 1 : size <= 0xffff ? 2 : 4, words = has_hashes ? 3 : 2;
    uintptr_t indices = keys + (uintptr_t)at->keys.indices, entries = indices + size * width;
    uint64_t slot = hash, perturbation = hash;
    for (int tries = 0; tries < MAX_PROBES; tries++) {
        int32_t index = read_index(py, indices, width, slot & (size - 1));
        if (index == FREE_SLOT)
            break;
        uintptr_t entry[3]; /* perhaps the hash, then the key and the value */
        size_t entry_size = words * sizeof *entry;
        if (index >= 0 && vp_py_read(py, entries + (size_t)index * entry_size, entry, entry_size) &&
            hash == (has_hashes ? entry[0] : vp_py_word(py, entry[0], at->text.hash)))
            return values ? vp_py_word(py, values + (size_t)index * sizeof values, 0)
                          : entry[words - 1];
        perturbation >>= 5;
        slot = slot * 5 + perturbation + 1;
    }
    return 0;
}

vp_dict_entries vp_entries_of(const vp_py *py, uintptr_t keys) {
    enum { WORD = sizeof(uintptr_t) };
    const vp_py_layout *at = py->at;
    size_t slots = vp_py_word(py, keys, at->keys.size);
    if (py->minor >= 11)
        slots = (size_t)1 << (slots & 63);
    size_t width = slots <= 0xff ? 1 : slots <= 0xffff ? 2 : slots <= 0xffffffff ? 4 : 8;
    bool has_hashes = py->minor < 11 || !(uint8_t)vp_py_int(py, keys, at->keys.kind);
    return (vp_dict_entries){keys + (uintptr_t)at->keys.indices + slots * width,
                             vp_py_word(py, keys, at->keys.indices - WORD),
                             has_hashes ? 3 * WORD : 2 * WORD};
}

static uintptr_t first_value(const vp_py *py, uintptr_t values) {
    return values ? values + (uintptr_t)py->at->dict.first_value : 0;
}

uintptr_t vp_py_item_by_hash(const vp_py *py, uintptr_t dict, uint64_t hash) {
    if (vp_py_type_of(py, dict) != py->the->dict_type)
        return 0;
    return look_up(py, vp_py_word(py, dict, py->at->dict.keys),
                   first_value(py, vp_py_word(py, dict, py->at->dict.values)), hash);
}

uintptr_t vp_py_item(const vp_py *py, uintptr_t dict, const char *key) {
    return dict ? vp_py_item_by_hash(py, dict, hash_of(py, key)) : 0;
}

/* Both are kept in the words before the object. */
uintptr_t vp_py_managed_values(const vp_py *py, uintptr_t object, uintptr_t type, uintptr_t *dict) {
    enum { WORD = sizeof(uintptr_t) };
    const vp_py_layout *at = py->at;
    int32_t flags = vp_py_int(py, type, at->type.flags);
    if (!(flags & at->type.managed_dict_flag))
        return 0;
    *dict = vp_py_word(py, object, py->python->build.free_threaded ? -WORD : -3 * WORD);
    if (py->minor == 11)
        return vp_py_word(py, object, -4 * WORD);
    if (py->minor == 12)
        return *dict & 1 ? *dict + 1 : 0;
    return !*dict && flags & at->type.inline_values_flag
               ? object + vp_py_word(py, type, at->type.basic_size)
               : 0;
}

uintptr_t vp_py_attribute(const vp_py *py, uintptr_t object, const char *name) {
    uintptr_t type = vp_py_type_of(py, object), dict = 0;
    int32_t offset = vp_py_int(py, type, py->at->type.dict_offset);
    if (offset > 0)
        return vp_py_item(py, vp_py_word(py, object, offset), name);
    uintptr_t values = first_value(py, vp_py_managed_values(py, object, type, &dict));
    return values ? look_up(py, vp_py_word(py, type, py->at->type.shared_keys), values,
                            hash_of(py, name))
                  : vp_py_item(py, dict, name);
}

uintptr_t vp_py_global(const vp_py *py, uintptr_t interpreter, const char *module,
                       const char *name) {
    uintptr_t modules = vp_py_word(py, interpreter, py->at->interpreter.modules);
    return vp_py_attribute(py, vp_py_item(py, modules, module), name);
}

uintptr_t vp_py_element(const vp_py *py, uintptr_t sequence, int index) {
    uintptr_t type = vp_py_type_of(py, sequence);
    uintptr_t items = type == py->the->tuple_type  ? sequence + (uintptr_t)py->at->tuple.items
                      : type == py->the->list_type ? vp_py_word(py, sequence, py->at->list.items)
                                                   : 0;
    return items && (uintptr_t)index < vp_py_length(py, sequence)
               ? vp_py_word(py, items, index * (int)sizeof items)
               : 0;
}
