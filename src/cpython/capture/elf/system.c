#include "cpython/capture/elf/own_state.h"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "conventions.h"

static int note_segments(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    vp_segments *found = context;
    for (int i = 0, count = 0; count < VP_SEGMENTS; i++) {
        const ElfW(Phdr) *part = i < module->dlpi_phnum ? &module->dlpi_phdr[i] : NULL;
        if (part && part->p_type != PT_LOAD)
            continue;
        uintptr_t low = part ? module->dlpi_addr + part->p_vaddr : 0;
        vp_range segment = {low, part ? low + part->p_filesz : 0}, none = {0};
        found->readable[count] = part && part->p_flags & PF_R ? segment : none;
        found->writable[count] = part && part->p_flags & PF_W ? segment : none;
        found->executable[count++] = part && part->p_flags & PF_X ? segment : none;
    }
    return vp_ranges_hold(found->executable, (const void *)PyEval_EvalCode);
}

/* The variable is not exported, and may hold nothing yet. It is the word that the interpreter
 * reports a change to. */
static void find_state_variable(void *volatile *words, size_t count) {
    for (size_t i = 0; words && i < count && !vp_python_state_offset; i++) {
        void *value = words[i];
        words[i] = &vp_python_state_offset;
        if ((void *)PyGILState_GetThisThreadState() == &vp_python_state_offset)
            vp_python_state_offset = (uintptr_t)&words[i] - (uintptr_t)pthread_self();
        words[i] = value;
    }
}

/* Only modules that came with the program, and so precede the loader, have their variables at a
 * fixed distance from each thread. */
static int note_variables(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)unused;
    if (!note_segments(module, size, &(vp_segments){0}))
        return module->dlpi_addr == getauxval(AT_BASE) && module->dlpi_addr;
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            find_state_variable(module->dlpi_tls_data,
                                module->dlpi_phdr[i].p_memsz / sizeof(void *));
    return 1;
}

void vp_python_find_segments(vp_segments *segments) {
    dl_iterate_phdr(note_segments, segments);
    if (VP_HAS_STATE_VARIABLE)
        dl_iterate_phdr(note_variables, NULL);
}

const void *vp_python_find_semaphore(vmprof_walk *walk) {
    return (const void *)walk->wait_address;
}
