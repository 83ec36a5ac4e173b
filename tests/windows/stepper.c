/* Has a sample taken at every instruction of the calling thread: each trap waits until the sampler
 * has come by, which a VM without frames gets to know. */
#include <intrin.h>

#include "platform/windows/win32.h"
#include "vmprof.h"

enum { TRAP_FLAG = 0x100 };

static volatile long steps;
static volatile bool stepping, sampled;

/* It is asked before every sample, even one that is then lost. No other thread runs. */
static bool note_sample(void) {
    sampled = true;
    return false;
}

static LONG CALLBACK on_trap(EXCEPTION_POINTERS *exception) {
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP)
        return EXCEPTION_CONTINUE_SEARCH;
    for (sampled = false; !sampled;) {
    }
    steps++;
    DWORD *flags = &exception->ContextRecord->EFlags;
    *flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    return EXCEPTION_CONTINUE_EXECUTION;
}

void start_stepping(void) {
    static const vmprof_vm vm = {
        .size = sizeof vm, .name = "stepper", .request_safe_point = note_sample};
    if (vmprof_register_vm(&vm) == VMPROF_OK)
        AddVectoredExceptionHandler(TRUE, on_trap);
    stepping = true;
    __writeeflags(__readeflags() | TRAP_FLAG);
}

long stop_stepping(void) {
    stepping = false;
    return steps;
}
