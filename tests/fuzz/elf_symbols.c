/* A libFuzzer entry point. The input is an ELF file. */
#include "symbols/elf/table.h"

/* How many look-ups gave a name, so that a driver can tell that it gets past the headers. */
size_t elf_symbols_found;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { CODE_END = 0x2000, STRIDE = 97 };
    static vp_found_symbol found;
    vp_image image = vp_image_in_memory(data, size);
    vp_layout layout;
    if (!vp_image_layout(&image, &layout))
        return 0;
    vp_image_has_build_id(&image, &layout, "00");
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        vp_symbol_table table;
        vp_symbol_table_load(&table, &image, dynamic ? &layout.dynsym : &layout.symtab, 0,
                             CODE_END);
        for (uint32_t address = 0, chooser; address < CODE_END; address += STRIDE)
            elf_symbols_found += vp_plt_find(&image, &layout, address, &found, &chooser) ||
                                 vp_symbol_table_find(&table, &image, address, &found);
        vp_symbol_table_free(&table);
    }
    return 0;
}
