/* Learns of the libraries that the program loads.
 *
 * dlopen() and dlsym() each act on which module called them, so neither can be called from a hook.
 * But a program that has loaded a library looks something up in it. So the hook of dlsym() first
 * catches up, and then jumps to the real one as if the program had called that. */
#include <errno.h>
#include <link.h>

#include "recorder/heap.h"
#include "recorder/hooks/imports.h"
#include "recorder/interpreters.h"
#include "recorder/linux/interrupt.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/session.h"

static int count_loads(struct dl_phdr_info *first, size_t size, void *loads) {
    (void)size;
    *(uint64_t *)loads = first->dlpi_adds;
    return 1;
}

/* A library's constructors have run unseen. They may have started threads, as OpenBLAS's do, or
 * taken our signal, as Go's do. */
static void catch_up(void) {
    vp_follow_loader();
    vp_signal_retake();
    vp_find_interpreters();
    vp_read_section section;
    if (vp_read_section_enter(&section)) {
        vp_threads_discover(false);
        vp_read_section_leave(&section);
    }
}

/* Gives the function to jump to. */
__attribute__((used)) void *vp_before_dlsym(const void *handle, const char *name) {
    static _Atomic uint64_t seen_loads;
    int saved_errno = errno;
    uint64_t loads = 0;
    /* Another thread may have had the loader's lock when this process was forked unseen. */
    if (vp_is_recording_process())
        dl_iterate_phdr(count_loads, &loads);
    if (loads && (atomic_exchange(&seen_loads, loads) != loads || vp_imports_are_unfinished()))
        catch_up();
    errno = saved_errno;
    void *for_heap = vp_heap_dlsym_for(handle, name);
    return for_heap ? for_heap : (void *)vp_libc.dlsym;
}

#ifdef __x86_64__
#define KEEP_ARGUMENTS_AND_JUMP                                                                    \
    "endbr64\n"                                                                                    \
    "push %rdi\n .cfi_adjust_cfa_offset 8\n"                                                       \
    "push %rsi\n .cfi_adjust_cfa_offset 8\n"                                                       \
    "push %rsi\n .cfi_adjust_cfa_offset 8\n"                                                       \
    "call vp_before_dlsym\n"                                                                       \
    "pop %rsi\n .cfi_adjust_cfa_offset -8\n"                                                       \
    "pop %rsi\n .cfi_adjust_cfa_offset -8\n"                                                       \
    "pop %rdi\n .cfi_adjust_cfa_offset -8\n"                                                       \
    "jmp *%rax\n"
#else
#define KEEP_ARGUMENTS_AND_JUMP                                                                    \
    "hint 34\n" /* bti c */                                                                        \
    "stp x29, x30, [sp, -32]!\n .cfi_def_cfa_offset 32\n"                                          \
    ".cfi_offset 29, -32\n .cfi_offset 30, -24\n"                                                  \
    "stp x0, x1, [sp, 16]\n"                                                                       \
    "bl vp_before_dlsym\n"                                                                         \
    "mov x16, x0\n"                                                                                \
    "ldp x0, x1, [sp, 16]\n"                                                                       \
    "ldp x29, x30, [sp], 32\n .cfi_def_cfa_offset 0\n .cfi_restore 29\n .cfi_restore 30\n"         \
    "br x16\n"
#endif

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl vp_hook_dlsym\n .hidden vp_hook_dlsym\n .type vp_hook_dlsym, %function\n"
        "vp_hook_dlsym:\n .cfi_startproc\n" KEEP_ARGUMENTS_AND_JUMP ".cfi_endproc\n"
        ".size vp_hook_dlsym, . - vp_hook_dlsym\n"
        ".popsection\n");
