/* Reads Rust's two manglings (the rustc book, "Symbol Mangling"). No shared library on our systems
 * does: rustc-demangle needs cargo, and libiberty is a static archive under the GNU licences. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "profile/records.h"
#include "symbols/names.h"

/* Back references let a short symbol stand for an enormous name. */
enum { DEEPEST = 200, MOST_STEPS = 20000 };

typedef struct {
    const char *start, *next, *end;
    vp_buffer *out;
    unsigned depth, steps, muted;
    bool failed;
} parser;

static char take(parser *p) {
    p->failed |= p->next == p->end;
    if (p->failed)
        return 0;
    return *p->next++;
}

static bool accept(parser *p, char letter) {
    return !p->failed && *p->next == letter && take(p);
}

static void say_part(parser *p, const char *text, size_t size) {
    if (!p->muted && !p->failed && p->out->size < VP_MAX_NAME)
        vp_buffer_add(p->out, text, size);
}

static void say(parser *p, const char *text) {
    say_part(p, text, strlen(text));
}

static size_t length_prefix(parser *p) {
    size_t length = 0;
    p->failed |= *p->next < '0' || *p->next > '9';
    if (!accept(p, '0'))
        while (!p->failed && *p->next >= '0' && *p->next <= '9' && length < VP_MAX_NAME)
            length = length * 10 + (size_t)(take(p) - '0');
    return length;
}

static const char *take_part(parser *p, size_t length) {
    const char *part = p->next;
    p->failed |= length > (size_t)(p->end - p->next);
    p->next += p->failed ? 0 : length;
    return part;
}

static uint64_t base_62(parser *p) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (accept(p, '_'))
        return 0;
    uint64_t number = 0;
    while (!p->failed && !accept(p, '_')) {
        const char *digit = strchr(digits, take(p));
        p->failed |= !digit;
        number = number * 62 + (digit ? (uint64_t)(digit - digits) : 0);
    }
    return number + 1;
}

static uint64_t optional_number(parser *p, char tag) {
    return accept(p, tag) ? base_62(p) + 1 : 0;
}

/* Writes `lead` first, unless the identifier is empty. One that is not ASCII stays in Punycode. */
static void identifier(parser *p, const char *lead) {
    accept(p, 'u');
    size_t length = length_prefix(p);
    accept(p, '_');
    const char *text = take_part(p, length);
    say(p, length ? lead : "");
    say_part(p, text, length);
}

typedef void production(parser *);
static production path, value_path, type, constant;

static void descend(parser *p, production *read) {
    p->failed |= p->depth == DEEPEST || ++p->steps > MOST_STEPS;
    if (p->failed)
        return;
    p->depth++;
    if (accept(p, 'B')) {
        uint64_t offset = base_62(p);
        const char *resume = p->next;
        p->failed |= offset >= (uint64_t)(resume - p->start);
        if (!p->failed && !p->muted && p->out->size < VP_MAX_NAME) {
            p->next = p->start + offset;
            descend(p, read);
            p->next = resume;
        }
    } else {
        read(p);
    }
    p->depth--;
}

static void skip(parser *p, production *read) {
    p->muted++;
    descend(p, read);
    p->muted--;
}

static size_t list(parser *p, production *read, const char *open, const char *between,
                   const char *close) {
    size_t count = 0;
    for (say(p, open); !p->failed && !accept(p, 'E'); count++) {
        say(p, count ? between : "");
        p->failed |= ++p->steps > MOST_STEPS;
        read(p);
    }
    say(p, close);
    return count;
}

static void any_type(parser *p) {
    descend(p, type);
}

static void argument(parser *p) {
    if (optional_number(p, 'L'))
        say(p, "'_");
    else
        descend(p, accept(p, 'K') ? constant : type);
}

static void nested_name(parser *p, production *parent) {
    char space = take(p);
    descend(p, parent);
    uint64_t number = optional_number(p, 's');
    if (space >= 'a') {
        identifier(p, "::");
        return;
    }
    say(p, space == 'C' ? "::{closure" : "::{shim");
    identifier(p, ":");
    if (!p->muted && p->out->size < VP_MAX_NAME)
        vp_buffer_printf(p->out, "#%u}", (unsigned)number);
}

static void read_path(parser *p, production *self) {
    char tag = take(p);
    if (tag == 'C') {
        optional_number(p, 's');
        identifier(p, "");
    } else if (tag == 'N') {
        nested_name(p, self);
    } else if (tag == 'I') {
        descend(p, self);
        list(p, argument, self == value_path ? "::<" : "<", ", ", ">");
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
        if (tag != 'Y') {
            optional_number(p, 's');
            skip(p, path);
        }
        say(p, "<");
        descend(p, type);
        if (tag != 'M') {
            say(p, " as ");
            descend(p, path);
        }
        say(p, ">");
    } else {
        p->failed = true;
    }
}

static void path(parser *p) {
    read_path(p, path);
}

static void value_path(parser *p) {
    read_path(p, value_path);
}

static void constant(parser *p) {
    char kind = take(p);
    if (kind == 'p') {
        say(p, "_");
        return;
    }
    say(p, accept(p, 'n') ? "-" : "");
    const char *digits = take_part(p, strspn(p->next, "0123456789abcdef"));
    unsigned long long number = strtoull(digits, NULL, 16);
    p->failed |= !accept(p, '_');
    if (kind == 'b')
        say(p, number ? "true" : "false");
    else if (!p->muted && p->out->size < VP_MAX_NAME)
        vp_buffer_printf(p->out, "%llu", number);
}

static void trait_bound(parser *p) {
    descend(p, path);
    while (accept(p, 'p')) { /* associated types only lengthen the name */
        p->muted++;
        identifier(p, "");
        descend(p, type);
        p->muted--;
    }
}

static void function_type(parser *p) {
    optional_number(p, 'G');
    say(p, accept(p, 'U') ? "unsafe " : "");
    if (accept(p, 'K')) {
        say(p, "extern \"");
        if (accept(p, 'C'))
            say(p, "C");
        else
            identifier(p, "");
        say(p, "\" ");
    }
    list(p, any_type, "fn(", ", ", ")");
    if (!accept(p, 'u')) {
        say(p, " -> ");
        descend(p, type);
    }
}

static void type(parser *p) {
    static const char *const basic[26] = {"i8",   "bool",  "char",  "f64", "str", "f32", NULL,
                                          "u8",   "isize", "usize", NULL,  "i32", "u32", "i128",
                                          "u128", "_",     NULL,    NULL,  "i16", "u16", "()",
                                          "...",  NULL,    "i64",   "u64", "!"};
    char tag = *p->next;
    if (tag >= 'a' && tag <= 'z' && basic[tag - 'a']) {
        take(p);
        say(p, basic[tag - 'a']);
    } else if (accept(p, 'R') || accept(p, 'Q') || accept(p, 'P') || accept(p, 'O')) {
        optional_number(p, 'L');
        say(p, tag == 'R' ? "&" : tag == 'Q' ? "&mut " : tag == 'P' ? "*const " : "*mut ");
        descend(p, type);
    } else if (accept(p, 'A') || accept(p, 'S')) {
        say(p, "[");
        descend(p, type);
        if (tag == 'A') {
            say(p, "; ");
            descend(p, constant);
        }
        say(p, "]");
    } else if (accept(p, 'T')) {
        say(p, list(p, any_type, "(", ", ", "") == 1 ? ",)" : ")");
    } else if (accept(p, 'F')) {
        function_type(p);
    } else if (accept(p, 'D')) {
        optional_number(p, 'G');
        list(p, trait_bound, "dyn ", " + ", "");
        optional_number(p, 'L');
    } else {
        path(p);
    }
}

static void say_legacy_part(parser *p, const char *part, const char *end) {
    static const char *const escapes[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                          ">$GT$", "($LP$", ")$RP$", ",$C$"};
    for (part += vp_starts_with(part, "_$"); part < end;) {
        char letter = *part, *after = NULL;
        size_t size = 1;
        unsigned long code = vp_starts_with(part, "$u") ? strtoul(part + 2, &after, 16) : 0;
        if (code >= ' ' && code < 0x7f && *after == '$')
            letter = (char)code, size = (size_t)(after + 1 - part);
        for (size_t i = 0; letter == '$' && i < VP_COUNT(escapes); i++)
            if (vp_starts_with(part, escapes[i] + 1))
                letter = escapes[i][0], size = strlen(escapes[i] + 1);
        if (vp_starts_with(part, ".."))
            say(p, "::"), size = 2;
        else
            say_part(p, &letter, 1);
        part += size;
    }
}

/* The older mangling is a C++ nested name whose last part is a hash. */
static void legacy_name(parser *p) {
    enum { HASH_PART = sizeof "17h0123456789abcdefE" - 1 };
    p->failed = p->end - p->next <= HASH_PART || p->end[-1] != 'E' ||
                !vp_starts_with(p->end - HASH_PART, "17h");
    if (!p->failed)
        p->end -= HASH_PART;
    while (!p->failed && p->next < p->end) {
        say(p, p->next == p->start ? "" : "::");
        size_t length = length_prefix(p);
        const char *part = take_part(p, length);
        say_legacy_part(p, part, p->next);
    }
}

bool vp_demangle_rust(const char *symbol, vp_buffer *name) {
    bool legacy = vp_starts_with(symbol, "_ZN");
    if (!legacy && !vp_starts_with(symbol, "_R"))
        return false;
    const char *start = symbol + (legacy ? 3 : 2);
    vp_buffer out = {0};
    parser p = {start, start, start + strlen(start), &out};
    if (legacy)
        legacy_name(&p);
    else
        descend(&p, value_path); /* what follows only names the crate that instantiated it */
    bool ok = !p.failed && out.size && !out.failed;
    if (ok)
        vp_buffer_add(name, out.bytes, VP_MIN(out.size, VP_MAX_NAME - 8));
    vp_buffer_free(&out);
    return ok;
}
