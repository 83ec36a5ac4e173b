/* Windows has no <regex.h>. An expression becomes the states of an automaton, and a search follows
 * all the states that it can be in at once, so its time is linear in the text. */
#include "platform/pattern.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Repeats copy their states and groups recurse, so these bound the memory and the stack. No
 * expression that a person types comes near them. */
enum { MOST_STATES = 1 << 15, MOST_NESTING = 100 };
typedef enum { BYTE, FORK, JUMP, START, END, EDGE_OF_WORD } state_kind;

/* A state leads to the next one. A fork also leads to the one `distance` away, and a jump leads
 * only there. */
typedef struct {
    state_kind kind;
    int distance;
    uint8_t bytes[32];
} state;

struct vp_pattern {
    VP_ARRAY(state) states;
    size_t *reached; /* by state, and one more for the match: the last position it was reached at */
    int *pending, *waiting;
};

typedef struct {
    vp_pattern *pattern;
    const char *next, *problem;
    int nesting;
} parser;

static int size_of(const parser *self) {
    return (int)self->pattern->states.count;
}

static void insert(parser *self, int at, state added) {
    if (size_of(self) >= MOST_STATES || !vp_array_push(&self->pattern->states, added)) {
        self->problem = "it is too big";
        return;
    }
    state *states = self->pattern->states.items;
    memmove(states + at + 1, states + at, (size_t)(size_of(self) - 1 - at) * sizeof *states);
    states[at] = added;
}

static int is_word(int byte) {
    return isalnum(byte) || byte == '_';
}

static void add_range(state *set, int first, int last, int (*belongs)(int)) {
    for (int byte = first; byte <= last; byte++)
        if (!belongs || belongs(byte))
            set->bytes[byte / 8] |= (uint8_t)(1 << byte % 8);
}

static void invert(state *set) {
    for (size_t i = 0; i < sizeof set->bytes; i++)
        set->bytes[i] ^= 0xff;
}

static bool parse_class(parser *self, state *set) {
    const struct {
        const char *name;
        int (*belongs)(int);
    } classes[] = {{"[:alnum:]", isalnum}, {"[:alpha:]", isalpha}, {"[:blank:]", isblank},
                   {"[:cntrl:]", iscntrl}, {"[:digit:]", isdigit}, {"[:graph:]", isgraph},
                   {"[:lower:]", islower}, {"[:print:]", isprint}, {"[:punct:]", ispunct},
                   {"[:space:]", isspace}, {"[:upper:]", isupper}, {"[:xdigit:]", isxdigit}};
    for (size_t i = 0; i < VP_COUNT(classes); i++)
        if (strncmp(self->next, classes[i].name, strlen(classes[i].name)) == 0) {
            add_range(set, 0, 127, classes[i].belongs);
            self->next += strlen(classes[i].name);
            return true;
        }
    return false;
}

static void parse_brackets(parser *self, state *set) {
    bool inverted = *self->next == '^';
    self->next += inverted;
    for (const char *first = self->next;
         *self->next && (*self->next != ']' || self->next == first);)
        if (!parse_class(self, set)) {
            const uint8_t *at = (const uint8_t *)self->next;
            size_t last = at[1] == '-' && at[2] && at[2] != ']' ? 2 : 0;
            if (at[last] < at[0])
                self->problem = "a range runs backwards";
            add_range(set, at[0], at[last], NULL);
            self->next += last + 1;
        }
    if (*self->next)
        self->next++;
    else
        self->problem = "a [ is not closed";
    if (inverted)
        invert(set);
}

static void parse_escape(parser *self, state *atom) {
    int letter = (uint8_t)*self->next;
    self->next += letter != 0;
    if (!letter || isdigit(letter))
        self->problem = letter ? "Windows has no back references" : "it ends in a backslash";
    else if (letter == 'b')
        atom->kind = EDGE_OF_WORD;
    else if (strchr("wWsS", letter))
        add_range(atom, 0, 127, tolower(letter) == 'w' ? is_word : isspace);
    else
        add_range(atom, letter, letter, NULL);
    if (letter == 'W' || letter == 'S')
        invert(atom);
}

static void parse_choices(parser *self);

static void parse_atom(parser *self) {
    int letter = (uint8_t)*self->next++;
    state atom = {letter == '^' ? START : letter == '$' ? END : BYTE};
    if (letter == '(') {
        if (++self->nesting > MOST_NESTING)
            self->problem = "it is nested too deeply";
        parse_choices(self);
        self->nesting--;
        if (*self->next == ')')
            self->next++;
        else if (!self->problem)
            self->problem = "a ( is not closed";
        return;
    }
    if (strchr("*+?{", letter))
        self->problem = "there is nothing to repeat";
    else if (letter == '[')
        parse_brackets(self, &atom);
    else if (letter == '\\')
        parse_escape(self, &atom);
    else
        add_range(&atom, letter == '.' ? 0 : letter, letter == '.' ? 255 : letter, NULL);
    insert(self, size_of(self), atom);
}

/* Repeats the states from `start` on. `most` is -1 for no limit. */
static void repeat(parser *self, int start, long least, long most) {
    int size = size_of(self) - start;
    long copies = most < 0 ? least + 1 : most;
    for (long i = 0; i < (copies - 1) * size && !self->problem; i++)
        insert(self, size_of(self), self->pattern->states.items[start + i]);
    if (!copies)
        self->pattern->states.count = (size_t)start;
    if (most < 0)
        insert(self, size_of(self), (state){JUMP, -size - 1});
    for (long copy = copies - 1; copy >= least && !self->problem; copy--)
        insert(self, start + (int)copy * size, (state){FORK, size + 1 + (most < 0)});
}

static void parse_repetition(parser *self, int start) {
    char *end, letter = *self->next++;
    long least = letter == '+', most = letter == '?' ? 1 : -1;
    if (letter == '{') {
        most = least = strtol(self->next, &end, 10);
        if (*end == ',')
            most = isdigit((uint8_t)*++end) ? strtol(end, &end, 10) : -1;
        if (*end != '}' || least < 0 || VP_MAX(least, most) >= MOST_STATES ||
            (most >= 0 && most < least)) {
            self->problem = "a { has no proper counts";
            return;
        }
        self->next = end + 1;
    }
    repeat(self, start, least, most);
}

static void parse_choices(parser *self) {
    for (int start = size_of(self), jump = -1; !self->problem; self->next++) {
        while (*self->next && *self->next != '|' && !(*self->next == ')' && self->nesting) &&
               !self->problem) {
            int atom = size_of(self);
            parse_atom(self);
            while (*self->next && strchr("*+?{", *self->next) && !self->problem)
                parse_repetition(self, atom);
        }
        if (jump >= 0)
            self->pattern->states.items[jump].distance = size_of(self) - jump;
        if (*self->next != '|')
            return;
        insert(self, start, (state){FORK, size_of(self) - start + 2});
        jump = size_of(self);
        insert(self, jump, (state){JUMP});
    }
}

vp_pattern *vp_pattern_new(const char *expression, vp_error *error) {
    vp_pattern *pattern = calloc(1, sizeof *pattern);
    parser self = {pattern, expression};
    if (pattern) {
        parse_choices(&self);
        size_t count = pattern->states.count + 1;
        pattern->reached = calloc(count, sizeof *pattern->reached);
        pattern->pending = calloc(3 * count, sizeof *pattern->pending);
        pattern->waiting = calloc(count, sizeof *pattern->waiting);
    }
    if (self.problem)
        vp_fail(error, "'%s' is no regular expression: %s", expression, self.problem);
    else if (!pattern || !pattern->reached || !pattern->pending || !pattern->waiting)
        vp_fail_memory(error);
    else
        return pattern;
    vp_pattern_free(pattern);
    return NULL;
}

static bool passes(state_kind kind, const uint8_t *text, size_t at) {
    return kind == FORK || (kind == START && !at) || (kind == END && !text[at]) ||
           (kind == EDGE_OF_WORD && !(at && is_word(text[at - 1])) != !is_word(text[at]));
}

bool vp_pattern_found_in(const vp_pattern *pattern, const char *text) {
    const uint8_t *bytes = (const uint8_t *)text;
    memset(pattern->reached, 0, (pattern->states.count + 1) * sizeof *pattern->reached);
    for (size_t at = 0, pending = 0;; at++) {
        size_t waiting = 0;
        for (pattern->pending[pending++] = 0; pending;) {
            int number = pattern->pending[--pending];
            if ((size_t)number == pattern->states.count)
                return true;
            if (pattern->reached[number] > at)
                continue;
            pattern->reached[number] = at + 1;
            const state *now = &pattern->states.items[number];
            if (now->kind == FORK || now->kind == JUMP)
                pattern->pending[pending++] = number + now->distance;
            if (passes(now->kind, bytes, at))
                pattern->pending[pending++] = number + 1;
            else if (now->kind == BYTE && now->bytes[bytes[at] / 8] >> bytes[at] % 8 & 1)
                pattern->waiting[waiting++] = number + 1;
        }
        if (!bytes[at])
            return false;
        memcpy(pattern->pending, pattern->waiting, waiting * sizeof *pattern->waiting);
        pending = waiting;
    }
}

void vp_pattern_free(vp_pattern *pattern) {
    if (!pattern)
        return;
    vp_array_free(&pattern->states);
    free(pattern->reached);
    free(pattern->pending);
    free(pattern->waiting);
    free(pattern);
}
