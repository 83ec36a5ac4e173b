/* Walks run on another thread here, so the interpreter cannot be asked for "this" thread's state.
 * The place where it keeps that is found once, by looking for the importing thread's own. */
#include "recorder/cpython.h"

#include "platform/windows/win32.h"

/* Offsets in a TEB, which have been the same in every Windows for x86-64. */
enum { MODULES_STORAGE = 0x58, SLOTS = 0x1480, MORE_SLOTS = 0x1780, MORE_SLOT_COUNT = 1024 };

/* From a TEB to the state: each step adds an offset and reads a pointer. */
static size_t steps[3], step_count;

static uintptr_t follow_steps(vmprof_walk *walk) {
    const char *place = vmprof_walk_teb(walk);
    for (size_t i = 0; place && i < step_count; i++)
        place = *(const char *const *)(place + steps[i]);
    return (uintptr_t)place;
}

static bool find_among(void *const *words, size_t count, const void *state, size_t depth) {
    for (size_t i = 0; words && i < count; i++)
        if (words[i] == state) {
            steps[depth] += i * sizeof *words;
            step_count = depth + 1;
            return true;
        }
    steps[depth] = 0;
    return false;
}

/* Up to 3.14 it is in a slot from TlsAlloc(), and from then on in a thread-local variable. */
static bool find_steps(const void *state, uintptr_t base) {
    const char *teb = (const char *)NtCurrentTeb();
    steps[0] = SLOTS;
    if (find_among((void *const *)(teb + SLOTS), TLS_MINIMUM_AVAILABLE, state, 0))
        return true;
    steps[0] = MORE_SLOTS;
    if (find_among(*(void **const *)(teb + MORE_SLOTS), MORE_SLOT_COUNT, state, 1))
        return true;
    const IMAGE_NT_HEADERS *headers =
        (const void *)(base + (uintptr_t)((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD storage = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_TLS].VirtualAddress;
    if (!storage)
        return false;
    const IMAGE_TLS_DIRECTORY *variables = (const IMAGE_TLS_DIRECTORY *)(base + storage);
    ULONG module = *(const ULONG *)variables->AddressOfIndex;
    size_t size = variables->EndAddressOfRawData - variables->StartAddressOfRawData;
    steps[0] = MODULES_STORAGE;
    steps[1] = module * sizeof(void *);
    return find_among((*(void ***const *)(teb + MODULES_STORAGE))[module], size / sizeof(void *),
                      state, 2);
}

/* Here the interpreter is only ever found by the extension module, on a thread with the GIL. */
void vp_find_own_state(vp_cpython *python, const vp_own_image *module) {
    void *(*this_threads_state)(void) =
        (void *(*)(void))vp_cpython_function(python, "PyGILState_GetThisThreadState");
    void *(*detach)(void) = (void *(*)(void))vp_cpython_function(python, "PyEval_SaveThread");
    void (*attach)(void *) = (void (*)(void *))vp_cpython_function(python, "PyEval_RestoreThread");
    if (!this_threads_state || !detach || !attach || !this_threads_state())
        return;
    /* Meanwhile, the variable for the state that is attached does not hold it too. */
    void *attached = detach();
    if (find_steps(this_threads_state(), module->image.bias))
        python->own_state = follow_steps;
    attach(attached);
}
