/* Runs in the signal handler. */
/* Finds a function's entry in .eh_frame. */
#include "walk/native/elf/eh_frame.h"

enum {
    FORMAT = 0x0f,
    RELATIVE_TO = 0x70,
    TO_ITSELF = 0x10,
    TO_INDEX = 0x30,
    LONGEST_ENTRY = 1 << 18, /* bounds the handler's work */
};

/* Reads an entry's length, and returns its end. */
static uintptr_t open_entry(vp_reader *reader) {
    uint64_t length = vp_reader_number(reader, VP_U32);
    reader->failed |= length == 0 || length > LONGEST_ENTRY;
    return reader->at + length;
}

/* Returns whether the entries that share this part carry extra data. */
static bool read_common_part(vp_reader *reader, vp_fde *fde) {
    fde->common_end = open_entry(reader);
    reader->failed |= vp_reader_number(reader, VP_U32) != 0;
    uint8_t version = vp_reader_byte(reader);
    char letters[8];
    size_t count = 0;
    for (; count < sizeof letters; count++) {
        letters[count] = (char)vp_reader_byte(reader);
        if (!letters[count])
            break;
    }
    reader->failed |= count == sizeof letters || (count && letters[0] != 'z');
    fde->code_scale = (uint32_t)vp_reader_number(reader, VP_ULEB);
    fde->data_scale = (uint32_t)vp_reader_number(reader, VP_SLEB);
    fde->return_register =
        version == 1 ? vp_reader_byte(reader) : (uint8_t)vp_reader_number(reader, VP_ULEB);
    fde->encoding = VP_WORD;
    uint64_t extra = count ? vp_reader_number(reader, VP_ULEB) : 0;
    fde->common = reader->at + extra;
    for (size_t i = 1; i < count; i++) {
        if (letters[i] == 'R')
            fde->encoding = vp_reader_byte(reader);
        else if (letters[i] == 'P')
            vp_reader_number(reader, vp_reader_byte(reader) & FORMAT);
        else if (letters[i] == 'L')
            reader->at++;
    }
    reader->failed |= extra > LONGEST_ENTRY;
    return count != 0;
}

static bool read_entry(vp_reader *reader, vp_fde *fde) {
    fde->program_end = open_entry(reader);
    uintptr_t link = reader->at;
    reader->at = link - vp_reader_number(reader, VP_U32);
    bool has_extra = read_common_part(reader, fde);
    unsigned base = fde->encoding & RELATIVE_TO;
    reader->at = link + 4;
    fde->start = base == TO_ITSELF ? reader->at : 0;
    fde->start += vp_reader_number(reader, fde->encoding & FORMAT);
    fde->end = fde->start + vp_reader_number(reader, fde->encoding & FORMAT);
    uint64_t extra = has_extra ? vp_reader_number(reader, VP_ULEB) : 0;
    fde->program = reader->at + extra;
    return !reader->failed && extra <= LONGEST_ENTRY && (base == 0 || base == TO_ITSELF);
}

bool vp_fde_find(vp_reader *reader, uintptr_t index, uintptr_t address, vp_fde *fde) {
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
    } header;
    struct {
        int32_t start, entry;
    } pair;
    if (!index)
        return false;
    reader->at = index;
    vp_reader_copy(reader, &header, sizeof header);
    if (header.version != 1 || header.table_encoding != (TO_INDEX | VP_S32))
        return false;
    vp_reader_number(reader, header.pointer_encoding & FORMAT);
    uint64_t low = 0, high = (uint32_t)vp_reader_number(reader, header.count_encoding);
    uintptr_t table = reader->at, entry = 0;
    while (low < high && !reader->failed) {
        uint64_t middle = (low + high) / 2;
        reader->at = table + middle * sizeof pair;
        vp_reader_copy(reader, &pair, sizeof pair);
        if (index + pair.start <= address) {
            entry = index + pair.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    reader->at = entry;
    return entry && read_entry(reader, fde) && fde->start <= address;
}

bool vp_fde_read(vp_reader *reader, uintptr_t entry, uintptr_t address, vp_fde *fde) {
    reader->at = entry;
    return read_entry(reader, fde) && fde->start <= address && address < fde->end;
}

uintptr_t vp_fde_search(vp_reader *reader, vp_span section, uintptr_t address) {
    enum { MOST_ENTRIES = 1 << 14 };
    vp_fde fde;
    uintptr_t entry = section.start;
    for (int count = 0; count < MOST_ENTRIES && entry < section.end && !reader->failed; count++) {
        reader->at = entry;
        uintptr_t next = open_entry(reader);
        bool is_common_part = !vp_reader_number(reader, VP_U32);
        if (!is_common_part && vp_fde_read(reader, entry, address, &fde))
            return entry;
        entry = next;
    }
    return 0;
}
