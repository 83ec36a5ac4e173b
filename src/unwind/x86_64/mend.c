/* Runs in the signal handler. */
#include "unwind/elf/mend.h"

/* Linkers write tables for the PLT here, and the loader's are right. */
void vp_cpu_mend_row(vp_view *view, uintptr_t pc, bool inferred, vp_row *row) {
    (void)view, (void)pc, (void)inferred, (void)row;
}
