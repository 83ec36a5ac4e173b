/* Runs in the signal handler. */
#include "walk/native/elf/debug_line.h"

#include "base/compiler.h"

typedef struct {
    vp_reader reader; /* it has no memory behind it, and so fails at the end of the unit */
    vp_span strings;
    uint16_t version;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    uintptr_t operand_counts, folders;
} unit;

static uint64_t take(unit *self, unsigned format) {
    return vp_reader_number(&self->reader, format);
}

static uint8_t take_byte(unit *self) {
    return vp_reader_byte(&self->reader);
}

static const char *text_at(vp_span section, uintptr_t place) {
    return place >= section.start && place < section.end &&
                   memchr((const void *)place, 0, section.end - place)
               ? (const char *)place
               : "";
}

static const char *take_text(unit *self) {
    const char *text = text_at((vp_span){self->reader.low, self->reader.high}, self->reader.at);
    self->reader.at += strlen(text);
    take_byte(self);
    return text;
}

/* Leaves the reader at the unit's program. */
static bool read_header(unit *self) {
    self->version = (uint16_t)take(self, VP_U16);
    if (self->version >= 5)
        self->reader.at += 2; /* the sizes of an address and of a segment */
    uint64_t size = take(self, VP_U32);
    uintptr_t program = self->reader.at + size;
    self->instruction_size = take_byte(self);
    self->reader.at += self->version >= 4 ? 2 : 1;
    self->line_base = (int8_t)take_byte(self);
    self->line_range = take_byte(self);
    self->first_special = take_byte(self);
    self->operand_counts = self->reader.at;
    self->folders = self->reader.at + self->first_special - 1;
    self->reader.at = program;
    return !self->reader.failed && self->version >= 2 && self->version <= 5 && self->line_range &&
           self->first_special && self->folders <= program && program <= self->reader.high;
}

typedef struct {
    const char *name;
    uint64_t folder;
} path_entry;

/* Before version 5, both lists count from 1, and end with an empty name. */
static path_entry take_old_list(unit *self, uint64_t wanted, bool of_files) {
    path_entry found = {""}, entry;
    for (uint64_t number = 1; *(entry.name = take_text(self)); number++) {
        entry.folder = of_files ? take(self, VP_ULEB) : 0;
        for (int unused = 0; of_files && unused < 2; unused++)
            take(self, VP_ULEB);
        found = number == wanted ? entry : found;
    }
    return found;
}

static path_entry take_value(unit *self, uint64_t form) {
    enum { DATA2 = 0x05, DATA4, DATA8, STRING, BLOCK, DATA1 = 0x0b, UDATA = 0x0f };
    enum { DATA16 = 0x1e, LINE_STRP };
    path_entry value = {""};
    if (form == STRING)
        value.name = take_text(self);
    else if (form == LINE_STRP)
        value.name = text_at(self->strings, self->strings.start + take(self, VP_U32));
    else if (form == DATA1)
        value.folder = take_byte(self);
    else if (form == UDATA)
        value.folder = take(self, VP_ULEB);
    else if (form >= DATA2 && form <= DATA8)
        value.folder = take(self, VP_U16 + (unsigned)(form - DATA2));
    else if (form == DATA16)
        self->reader.at += 16;
    else
        self->reader.failed = true;
    return value;
}

/* From version 5, a list begins with the kind and the form of each of its columns. */
static path_entry take_list(unit *self, uint64_t wanted, bool of_files) {
    enum { PATH = 1, FOLDER, MOST_COLUMNS = 8 };
    if (self->version < 5)
        return take_old_list(self, wanted, of_files);
    uint64_t kinds[MOST_COLUMNS], forms[MOST_COLUMNS];
    path_entry found = {""};
    uint8_t columns = take_byte(self);
    if (!columns || columns > MOST_COLUMNS)
        return found;
    for (size_t i = 0; i < columns; i++) {
        kinds[i] = take(self, VP_ULEB);
        forms[i] = take(self, VP_ULEB);
    }
    uint64_t count = take(self, VP_ULEB);
    for (uint64_t number = 0;
         number < count && !self->reader.failed && self->reader.at < self->reader.high; number++) {
        for (size_t i = 0; i < columns; i++) {
            path_entry value = take_value(self, forms[i]);
            found.name = number == wanted && kinds[i] == PATH ? value.name : found.name;
            found.folder = number == wanted && kinds[i] == FOLDER ? value.folder : found.folder;
        }
    }
    return found;
}

static void name_file(unit *self, uint64_t number, char path[VMPROF_MAX_TEXT]) {
    self->reader.failed = false;
    self->reader.at = self->folders;
    take_list(self, UINT64_MAX, false);
    path_entry file = take_list(self, number, true);
    self->reader.at = self->folders;
    const char *folder = *file.name == '/' ? "" : take_list(self, file.folder, false).name;
    size_t start = *folder ? strlen(folder) + 1 : 0, size = strlen(file.name) + 1;
    if (size == 1 || start + size > VMPROF_MAX_TEXT)
        return;
    memcpy(path, folder, start);
    if (start)
        path[start - 1] = '/';
    memcpy(path + start, file.name, size);
}

typedef struct {
    uint64_t address, line, file;
    bool has_ended;
} registers;

/* Returns whether the instruction makes a row. */
static bool execute(unit *self, registers *state) {
    enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
    enum { END_SEQUENCE = 1, SET_ADDRESS };
    uint8_t operation = take_byte(self);
    if (operation >= self->first_special) {
        unsigned both = operation - self->first_special;
        state->address += (uint64_t)(both / self->line_range) * self->instruction_size;
        state->line += (uint64_t)(self->line_base + (int)(both % self->line_range));
        return true;
    }
    switch (operation) {
    case EXTENDED: {
        uint64_t size = take(self, VP_ULEB);
        uintptr_t end = self->reader.at + (uint32_t)size;
        operation = take_byte(self);
        if (operation == SET_ADDRESS)
            state->address = take(self, VP_U64);
        self->reader.at = end;
        return state->has_ended = operation == END_SEQUENCE;
    }
    case ADVANCE_PC:
        state->address += take(self, VP_ULEB) * self->instruction_size;
        break;
    case ADVANCE_LINE:
        state->line += take(self, VP_SLEB);
        break;
    case SET_FILE:
        state->file = take(self, VP_ULEB);
        break;
    case CONST_ADD_PC:
        state->address +=
            (uint64_t)((255 - self->first_special) / self->line_range) * self->instruction_size;
        break;
    case FIXED_ADVANCE_PC:
        state->address += take(self, VP_U16);
        break;
    default:
        for (unsigned left = ((const uint8_t *)self->operand_counts)[operation - 1]; left; left--)
            take(self, VP_ULEB);
    }
    return operation == COPY;
}

/* The function's file is that of its first line. Those of other files are of inlined functions, and
 * would be shown against the wrong text. */
static void run_program(unit *self, vp_span code, vp_function_lines *lines) {
    const registers initial = {.line = 1, .file = 1};
    registers state = initial;
    uint64_t file = 0;
    while (!self->reader.failed && lines->count < VP_COUNT(lines->rows)) {
        if (!execute(self, &state))
            continue;
        bool is_inside = !state.has_ended && state.address - code.start < code.end - code.start;
        if (!is_inside && lines->count)
            break;
        uint32_t line = is_inside && state.line <= INT32_MAX ? (uint32_t)state.line : 0;
        file = lines->count ? file : state.file;
        /* What does not fit gets no line. */
        line = state.file == file && lines->count + 1 < VP_COUNT(lines->rows) ? line : 0;
        if (line != (lines->count ? lines->rows[lines->count - 1].line : 0))
            lines->rows[lines->count++] = (vp_line_row){state.address - code.start, line};
        state = state.has_ended ? initial : state;
    }
    if (lines->count)
        name_file(self, file, lines->file);
}

void vp_debug_line_read(vp_line_sections sections, vp_span code, vp_function_lines *lines) {
    uint32_t size;
    lines->count = 0;
    lines->file[0] = 0;
    for (uintptr_t at = sections.program.start;
         !lines->count && sections.program.end - at >= sizeof size; at += size) {
        memcpy(&size, (const void *)at, sizeof size);
        at += sizeof size;
        if (size > sections.program.end - at)
            return;
        unit self = {{.low = at, .high = at + size, .at = at}, sections.strings};
        if (read_header(&self))
            run_program(&self, code, lines);
    }
}
