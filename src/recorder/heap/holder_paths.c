#include "recorder/heap/holder_paths.h"

#include <stdio.h>

enum { WORD = sizeof(uintptr_t), LONGEST_NAME = 64 };
typedef char name_text[LONGEST_NAME];

/* The tuple lies just before the file's name, or a few words before it until 3.10. */
uintptr_t vp_variable_names(const vp_py *py, const vp_py_frame *frame) {
    bool is_python_call = py->minor < 11 || frame->owner <= py->at->frame.owned_by_object;
    if (!is_python_call || vp_py_type_of(py, frame->code) != py->the->code_type)
        return 0;
    uintptr_t names =
        vp_py_word(py, frame->code, py->at->code.file - (py->minor >= 11 ? 2 : 4) * WORD);
    return vp_py_type_of(py, names) == py->the->tuple_type ? names : 0;
}

/* ---- Names ---- */

/* Any text can be put in an object's __dict__, and one that no program would spell is data. */
static bool read_identifier(const vp_py *py, uintptr_t object, name_text name) {
    if (vp_py_type_of(py, object) != py->the->text_type ||
        !vp_py_text(py, object, name, LONGEST_NAME) || (name[0] >= '0' && name[0] <= '9'))
        return false;
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        if (*next < 0x80 && *next != '_' && (*next | 0x20U) - 'a' >= 26 && *next - 48U >= 10)
            return false;
    return name[0];
}

static void read_chars(const vp_py *py, uintptr_t chars, name_text name) {
    size_t size = 0;
    while (size < LONGEST_NAME - 1 && vp_py_read(py, chars + size, &name[size], 1) && name[size])
        size++;
    name[size] = 0;
}

/* Without its module. */
static const char *read_type_name(const vp_py *py, uintptr_t type, name_text name) {
    read_chars(py, vp_py_word(py, type, py->at->type.name), name);
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* `values` is 0 if they lie among the keys. */
static uintptr_t key_of(const vp_py *py, uintptr_t keys, uintptr_t values, uintptr_t value) {
    enum { MOST_ATTRIBUTES = 1 << 14 };
    vp_dict_entries entries = keys ? vp_entries_of(py, keys) : (vp_dict_entries){0};
    for (size_t i = 0; i < VP_MIN(entries.count, (size_t)MOST_ATTRIBUTES); i++)
        if (value == (values ? vp_py_word(py, values, py->at->dict.first_value + (int)i * WORD)
                             : vp_entry_value(py, entries, i)))
            return vp_entry_key(py, entries, i);
    return 0;
}

/* Gives the object's __dict__ if it has been made, and else any array of values in its place. */
static uintptr_t dict_of(const vp_py *py, uintptr_t object, uintptr_t *values) {
    uintptr_t type = vp_py_type_of(py, object), dict = 0;
    int32_t offset = vp_py_int(py, type, py->at->type.dict_offset);
    *values = offset > 0 ? 0 : vp_py_managed_values(py, object, type, &dict);
    dict = offset > 0 ? vp_py_word(py, object, offset) : *values ? 0 : dict;
    return vp_py_type_of(py, dict) == py->the->dict_type ? dict : 0;
}

/* Members are the __slots__ of a class, and the like of a built-in type. */
static bool find_member(const vp_py *py, uintptr_t object, uintptr_t value, name_text name) {
    enum { OBJECT = 6, OBJECT_OR_ERROR = 16 };
    struct {
        uintptr_t name;
        int type;
        intptr_t offset;
        int flags;
        uintptr_t documentation;
    } member;
    for (uintptr_t type = vp_py_type_of(py, object); type;
         type = vp_py_word(py, type, py->at->type.base))
        for (uintptr_t next = vp_py_word(py, type, py->at->type.getters - WORD);
             next && vp_py_read(py, next, &member, sizeof member) && member.name;
             next += sizeof member)
            if ((member.type == OBJECT || member.type == OBJECT_OR_ERROR) &&
                vp_py_word(py, object, (int32_t)member.offset) == value) {
                read_chars(py, member.name, name);
                return true;
            }
    return false;
}

static bool find_attribute(const vp_py *py, uintptr_t object, uintptr_t value, name_text name) {
    const vp_py_layout *at = py->at;
    uintptr_t values, dict = dict_of(py, object, &values);
    uintptr_t keys = values ? vp_py_word(py, vp_py_type_of(py, object), at->type.shared_keys)
                            : vp_py_word(py, dict, at->dict.keys);
    uintptr_t key =
        key_of(py, keys, values ? values : vp_py_word(py, dict, at->dict.values), value);
    return read_identifier(py, key, name) || find_member(py, object, value, name);
}

static bool find_variable(const vp_py *py, uintptr_t address, uintptr_t value, name_text name) {
    vp_py_frame frame;
    uintptr_t names =
        vp_py_read_frame(py, address, false, &frame) ? vp_variable_names(py, &frame) : 0;
    for (int i = 0; i < (int)vp_py_length(py, names); i++)
        if (vp_py_value(py, address + (uintptr_t)py->at->frame.locals, i) == value)
            return read_identifier(py, vp_py_element(py, names, i), name);
    return false;
}

/* ---- The path ---- */

static void describe_root(const vp_py *py, vp_root_kind kind, uintptr_t root, char *text) {
    name_text name = "";
    vp_py_frame frame;
    if (kind == VP_ROOT_MODULE)
        vp_py_text(py, vp_py_attribute(py, root, "__name__"), name, sizeof name);
    else if (kind == VP_ROOT_FRAME && vp_py_read_frame(py, root, false, &frame))
        vp_py_text(py, vp_py_word(py, frame.code, py->at->code.name), name, sizeof name);
    snprintf(text, VP_LONGEST_PATH, "%s%s",
             kind == VP_ROOT_MODULE  ? "module "
             : kind == VP_ROOT_FRAME ? "running function "
                                     : "a thread's own data",
             name);
}

/* `owner` is 0 where the path so far has just named it. */
static void add_step(const vp_py *py, uintptr_t owner, const char *name, uintptr_t value,
                     char *text) {
    name_text owner_name, type_name;
    char step[4 * LONGEST_NAME];
    uintptr_t type = vp_py_type_of(py, owner);
    bool is_class = vp_type_flags(py, type) & VP_IS_METATYPE;
    snprintf(step, sizeof step, " \u2192 %s%s%s (%s)",
             owner ? read_type_name(py, is_class ? owner : type, owner_name) : "", owner ? "." : "",
             name, read_type_name(py, vp_py_type_of(py, value), type_name));
    /* Going round a linked list or a tree again tells no more. */
    char *earlier = strstr(text, step);
    size_t size = earlier ? (size_t)(earlier - text) : strlen(text);
    if (size + strlen(step) < VP_LONGEST_PATH)
        memcpy(text + size, step, strlen(step) + 1);
}

/* The items of a container have no names, and so are no steps of the path. */
void vp_describe_chain(const vp_py *py, vp_root_kind kind, const uintptr_t *chain, size_t length,
                       char text[VP_LONGEST_PATH]) {
    describe_root(py, kind, chain[0], text);
    for (size_t i = 1, owner = 0; i < length; i++) {
        name_text name;
        uintptr_t values;
        bool is_object = owner || kind == VP_ROOT_MODULE;
        if (is_object && chain[i] == dict_of(py, chain[owner], &values))
            continue;
        if (is_object ? find_attribute(py, chain[owner], chain[i], name)
                      : kind == VP_ROOT_FRAME && find_variable(py, chain[0], chain[i], name))
            add_step(py, owner ? chain[owner] : 0, name, chain[i], text);
        owner = i;
    }
}
