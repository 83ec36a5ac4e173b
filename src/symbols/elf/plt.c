/* Names the stubs through which a module calls others. */
#include "base/compiler.h"
#include "symbols/elf/table.h"
#include "walk/native/cpu.h"

static bool find_relocation(const vp_image *image, const vp_section *section, uint64_t pointer,
                            Elf64_Rela *found) {
    Elf64_Rela batch[256];
    /* The search starts at the end, where linkers put the relocations that have symbols. */
    for (size_t left = section->size / sizeof *batch; left;) {
        size_t count = VP_MIN(left, VP_COUNT(batch));
        left -= count;
        if (!vp_image_read(image, section->offset + left * sizeof *batch, batch,
                           count * sizeof *batch))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (batch[i].r_offset == pointer) {
                *found = batch[i];
                return true;
            }
        }
    }
    return false;
}

bool vp_plt_find(const vp_image *image, const vp_layout *layout, uint32_t address,
                 vp_found_symbol *found, uint32_t *chooser) {
    const vp_section *plt = layout->plts;
    while (address < plt->address || address - plt->address >= plt->size)
        if (++plt == layout->plts + VP_COUNT(layout->plts))
            return false;
    found->size = plt->entry_size == 8 ? 8 : VP_PLT_ENTRY;
    found->start = address - (uint32_t)((address - plt->address) % found->size);
    found->name[0] = 0;
    *chooser = 0;

    uint8_t code[VP_PLT_ENTRY] = {0};
    if (!vp_image_read(image, plt->offset + (found->start - plt->address), code, found->size))
        return true;
    uint64_t pointer = vp_cpu_plt_pointer(code, found->start);
    Elf64_Rela relocation;
    if (!pointer || (!find_relocation(image, &layout->relocations[0], pointer, &relocation) &&
                     !find_relocation(image, &layout->relocations[1], pointer, &relocation)))
        return true;
    Elf64_Sym symbol;
    uint64_t offset = ELF64_R_SYM(relocation.r_info) * sizeof symbol;
    if (!offset)
        *chooser = (uint32_t)relocation.r_addend;
    else if (offset >= layout->dynsym.entries.size ||
             !vp_image_read(image, layout->dynsym.entries.offset + offset, &symbol,
                            sizeof symbol) ||
             !vp_image_text(image, &layout->dynsym.names, symbol.st_name, found->name,
                            sizeof found->name))
        found->name[0] = 0;
    return true;
}
