/* Runs in the signal handler. */
#include "walk/native/elf/jit_tables.h"

/* A reader takes no lock, and tells by this that it has copied a table whole. */
static uint64_t checksum_of(const vp_jit_table *table) {
    return vp_hash_bytes(table, offsetof(vp_jit_table, eh_frame) + table->size);
}

void vp_jit_tables_put(vp_jit_tables *tables, const vp_jit_table *table) {
    uint64_t checksum = checksum_of(table);
    for (size_t i = 0; i < VP_JIT_TABLES; i++) {
        if (tables->index[i].end <= table->start || tables->index[i].start >= table->end)
            continue;
        if (tables->index[i].checksum == checksum)
            return;
        tables->index[i].end = 0;
    }
    size_t slot = tables->count++ % VP_JIT_TABLES;
    tables->slots[slot] = *table;
    tables->index[slot].checksum = checksum;
    tables->index[slot].start = table->start;
    tables->index[slot].end = table->end;
}

bool vp_jit_tables_find(const vp_jit_tables *tables, vp_memory_reader *memory, uintptr_t address,
                        vp_jit_table *table) {
    for (size_t i = 0; i < VP_JIT_TABLES; i++) {
        if (address < tables->index[i].start || address >= tables->index[i].end)
            continue;
        *table = tables->slots[i];
        uint8_t code[VP_JIT_HASHED_CODE];
        size_t size = VP_MIN(table->end - table->start, sizeof code);
        return table->size <= sizeof table->eh_frame &&
               checksum_of(table) == tables->index[i].checksum &&
               vp_memory_read(memory, table->start, code, size) &&
               vp_jit_code_hash(code, size) == table->code_hash;
    }
    return false;
}
