#include "symbols/elf/libdw.h"

#include "base/compiler.h"
#include "platform/library.h"

bool vp_libdw_load(vp_libdw *dw) {
#define SYMBOL(result, name, parameters) {#name, (void *)&dw->name},
    const vp_library_symbol symbols[] = {VP_LIBDW_FUNCTIONS(SYMBOL)};
    return vp_library_load("dw", 1, symbols, VP_COUNT(symbols)) && dw->elf_version(1);
}
